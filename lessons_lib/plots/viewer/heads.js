// The two ways to choose a head. Each gives its buttons in the order of the maps, and a function
// that shows the chosen map, the orange word's place in a picture, and each map's strongest word.

// Few heads: each has a picture of its own.
function headTiles(section) {
  const buttons = [...section.querySelectorAll(".av-tile")];
  for (const tile of buttons) tile.setAttribute("role", "button");
  const cursors = buttons.map((tile) => add(tile.querySelector(".av-picture"), "div", "av-cursor"));
  const captions = buttons.map((tile) => add(tile, "div", "av-top"));
  function show(_, inset, strongest) {
    for (const cursor of cursors) cursor.style.inset = inset;
    captions.forEach((caption, map) => (caption.textContent = strongest(map)));
  }
  return { buttons, show };
}

// Many heads: buttons lie over the one picture of them all, and the chosen head is drawn large.
function headSheet(sheet, beside, view, cell, masked) {
  const grid = add(sheet, "div", "av-cells");
  const columns = Number(sheet.dataset.columns);
  const layersAcross = "layersAcross" in sheet.dataset;
  const perLayer = layersAcross ? view.maps.length / columns : columns;
  const buttons = view.maps.map((name, map) => {
    const button = add(grid, "button", "av-cell");
    const place = [Math.floor(map / perLayer) + 1, (map % perLayer) + 1];
    button.style.gridArea = (layersAcross ? place.reverse() : place).join("/");
    button.setAttribute("aria-label", name);
    return button;
  });
  const chosen = add(beside, "div", "av-chosen");
  const [name, picture] = [add(chosen, "div"), add(chosen, "div", "av-picture")];
  const [canvas, cursor] = [add(picture, "canvas"), add(picture, "div", "av-cursor")];
  function show(map, inset, strongest) {
    if (name.textContent !== view.maps[map]) paint(canvas, view, (query, key) => cell(map, query, key), masked);
    name.textContent = view.maps[map];
    cursor.style.inset = inset;
    buttons.forEach((button, each) => (button.title = `${view.maps[each]}: ${strongest(each)}`));
  }
  return { buttons, show, steps: layersAcross ? { across: perLayer, down: 1 } : { across: 1, down: perLayer } };
}

function paint(canvas, { queries, keys }, cell, masked) {
  const [high, wide] = [queries, keys].map((words) => Math.ceil(440 / words.length));
  Object.assign(canvas, { height: high * queries.length, width: wide * keys.length });
  const pen = canvas.getContext("2d");
  pen.strokeStyle = "rgba(128, 128, 128, .6)";
  for (let x = 0; x < canvas.width + canvas.height; x += 16) {
    pen.moveTo(x, 0);
    pen.lineTo(x - canvas.height, canvas.height);
  }
  pen.stroke(); // the hatching, which stays only in the masked cells
  queries.forEach((_, query) => keys.forEach((_, key) => {
    if (cell(query, key) === masked) return;
    pen.clearRect(key * wide, query * high, wide, high);
    pen.fillStyle = `rgba({{ ink }}, ${Math.sqrt(cell(query, key) / 100)})`;
    pen.fillRect(key * wide, query * high, wide, high);
  }));
}
