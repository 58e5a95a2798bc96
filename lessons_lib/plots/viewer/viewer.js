// Turns the plain page into one where any word of any head can be pointed at.
// Words go into the page as text nodes, never as HTML.
// The page defines WORDS, the viewer's own words in the reader's language.

const SHORT = 24; // a longer text is easier to read without its zeros

function add(parent, tag, className = "", text = "") {
  const element = Object.assign(document.createElement(tag), { className, textContent: text });
  return parent.appendChild(element);
}

async function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// A group is one Tab stop, and the arrow keys move within it, from its chosen item if it has one.
// Every other key, and any key with a modifier, is left to the page: JupyterLab saves and runs.
function group(items, events, choose, { across, down } = { across: 1, down: 1 }) {
  items.forEach((item, index) => {
    item.tabIndex = index ? -1 : 0;
    item.addEventListener("click", () => item.focus({ preventScroll: true }));
    for (const name of events) item.addEventListener(name, () => choose(index));
    item.addEventListener("keydown", (event) => {
      const chosen = items.findIndex((each) => each.getAttribute("aria-pressed") === "true");
      const at = chosen < 0 ? index : chosen;
      const moves = { ArrowLeft: at - across, ArrowUp: at - down, ArrowRight: at + across, ArrowDown: at + down,
                      Home: 0, End: items.length - 1, Enter: index };
      if (!(event.key in moves) || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      items[moves[event.key]]?.focus();
      items[moves[event.key]]?.click();
    });
  });
}

// Marks one item of a group, or none if `chosen` is -1.
function press(items, chosen) {
  items.forEach((item, index) => {
    item.setAttribute("aria-pressed", index === chosen);
    if (chosen >= 0) item.tabIndex = index === chosen ? 0 : -1;
  });
}

function addWords(parent, name, words, className, gate) {
  const hint = add(add(parent, "div", "av-label", name), "span");
  const line = Object.assign(add(parent, "div", `av-words ${className}`), { lang: "zh-Hans" });
  const buttons = words.map((word, index) => {
    const button = add(line, "button", "av-word");
    add(button, "span", "", word);
    add(button, "b");
    if (gate) {
      add(button, "small", "", `${WORDS.gate} ${gate[index]}`).style.setProperty("--gate", `${100 * gate[index]}%`);
    }
    return button;
  });
  return { hint, words, buttons };
}

const digits = (hundredths) => (hundredths / 100).toFixed(2);

// `cells` holds one value for each button; without it, the buttons are cleared.
function light(buttons, cells, masked) {
  buttons.forEach((button, index) => {
    const cell = cells?.[index];
    const blank = cell === undefined || (cell === 0 && buttons.length > SHORT);
    const lit = !blank && cell !== masked;
    button.classList.toggle("av-masked", cell === masked);
    button.style.backgroundColor = lit ? `rgba(var(--ink), ${Math.sqrt(cell / 100)})` : "";
    button.style.color = lit && cell > 80 ? "#fff" : "";
    button.querySelector("b").textContent = lit ? digits(cell) : blank ? "" : WORDS.masked;
  });
}

// Returns a function that lets go of the held word.
function enlivenView(section, view, cells, masked) {
  const stage = document.createElement("div");
  section.querySelector("summary").after(stage);
  const beside = add(stage, "div", "av-beside");
  const texts = add(beside, "div");
  const sides = [
    addWords(texts, view.axisNames[0], view.queries, "av-queries", view.gate),
    addWords(texts, view.axisNames[1], view.keys, "av-sources"),
  ];
  const cell = (map, query, key) => cells[(map * view.queries.length + query) * view.keys.length + key];
  const sheet = section.querySelector(".av-sheet");
  const heads = sheet ? headSheet(sheet, beside, view, cell, masked) : headTiles(section);
  if (view.maps.length > 1) add(add(stage, "div", "av-label", WORDS.heads), "span", "", WORDS.choose);
  const state = { map: view.maps.length - 1, side: 0, word: view.sharpest, held: false };

  // The row of the query that is pointed at, or the column of the key.
  const slice = (map) =>
    sides[1 - state.side].words.map((_, other) => state.side ? cell(map, other, state.word) : cell(map, state.word, other));

  function strongest(map) {
    const line = slice(map).map((each) => (each === masked ? -1 : each));
    const most = Math.max(...line);
    return most < 0 ? WORDS.masked : `${digits(most)} ${most ? sides[1 - state.side].words[line.indexOf(most)] : ""}`;
  }

  function draw(change) {
    Object.assign(state, change);
    const [from, to] = [sides[state.side], sides[1 - state.side]];
    press(from.buttons, state.word);
    press(to.buttons, -1);
    press(heads.buttons, state.map);
    light(from.buttons, null, masked);
    light(to.buttons, slice(state.map), masked);
    stage.classList.toggle("av-held", state.held);
    from.hint.textContent = state.held ? WORDS.held : WORDS.point;
    const what = `${state.side ? WORDS.on : WORDS.from} “${from.words[state.word]}”`;
    const blanks = to.words.length > SHORT && WORDS.blank;
    to.hint.textContent = [what, view.maps[state.map], blanks].filter(Boolean).join(" · ");
    const [before, after] = [state.word, from.words.length - state.word - 1].map((n) => `${(100 * n) / from.words.length}%`);
    heads.show(state.map, state.side ? `0 ${after} 0 ${before}` : `${before} 0 ${after} 0`, strongest);
  }

  followWords(sides, state, draw);
  group(heads.buttons, ["focus", "click"], (map) => draw({ map }), heads.steps);
  draw({});
  return () => draw({ held: false });
}

// The mouse chooses a word only while none is held. A click or an arrow key holds one.
// The keys lie between the queries and the heads, so Tab and the mouse can pass over them
// without choosing one: that takes an arrow key, a click or a short rest.
function followWords(sides, state, draw) {
  let resting;
  sides.forEach(({ buttons }, side) => {
    group(buttons, ["click"], (word) => draw({ side, word, held: true }));
    buttons.forEach((button, word) => {
      const point = () => state.held || (side === state.side && word === state.word) || draw({ side, word });
      if (!side) button.addEventListener("focus", point);
      // Not "mouseenter", which also fires when the page scrolls under a still mouse.
      button.addEventListener("mousemove", () => {
        clearTimeout(resting);
        resting = setTimeout(point, side > state.side ? 350 : 0);
      });
      button.addEventListener("mouseleave", () => clearTimeout(resting));
    });
  });
}

async function enliven(root, { views, masked }) {
  const cells = await Promise.all(views.map((view) => inflate(view.cells)));
  if (root.classList.contains("av-live")) return;
  const sections = [...root.querySelectorAll(".av-view")];
  const releases = views.map((view, index) => enlivenView(sections[index], view, cells[index], masked));
  const bar = Object.assign(add(root, "div", "av-tabs"), { hidden: views.length === 1 });
  sections[0].before(bar);
  const tabs = views.map((view) => add(bar, "button", "", view.name));
  const open = (chosen) => {
    press(tabs, chosen);
    sections.forEach((section, index) => Object.assign(section, { open: true, hidden: index !== chosen }));
  };
  group(tabs, ["click"], open);
  open(0);
  // Esc lets go of the word, and of the arrow keys. The focus stays on the viewer as a whole,
  // since JupyterLab's keys work only while it is inside the notebook.
  root.tabIndex = -1;
  root.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || (event.target === root && !root.querySelector(".av-held"))) return;
    event.preventDefault();
    for (const release of releases) release();
    root.focus({ preventScroll: true });
  });
  root.classList.add("av-live");
}
