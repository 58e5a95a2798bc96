// Fits each slide to the screen without making anything smaller, and then starts reveal.js.

const overflows = (page) => page.scrollHeight > page.clientHeight || page.scrollWidth > page.clientWidth;
// What holds the lines, rows or items between which a block can be cut.
const rowsOf = (block) =>
  block.querySelector(":scope > :is(pre, ul, ol), :scope:is(.table, .html) tbody") ?? block.querySelector(":scope.html > div");

function addPageAfter(page) {
  const blocks = [...page.children];
  page.replaceChildren();
  const slide = page.parentElement.cloneNode(true);
  page.append(...blocks);
  page.parentElement.after(slide);
  return slide.querySelector(".page");
}

// Drops the blocks that the notes or the Code button also hold: code first, and then sentences.
function dropSpares(page) {
  for (const kind of [":is(.code, .printed).spare", ".spare"]) {
    if (overflows(page)) page.querySelectorAll(kind).forEach((block) => block.remove());
  }
}

// Takes from a page's last block the rows that do not fit, and returns them as a new block.
function cut(page, block) {
  const rest = block.cloneNode(true);
  const [kept, moved] = [rowsOf(block), rowsOf(rest)];
  const rows = [...kept.children];
  const room = page.getBoundingClientRect().bottom - 14;
  let count = rows.filter((row) => row.getBoundingClientRect().bottom <= room).length;
  count = Math.max(1, Math.min(count, rows.length - 3)); // no slide for a line or two
  const gap = rows.findLastIndex((row, n) => n <= count && n >= count / 2 && !row.textContent.trim());
  if (gap > 0) count = gap;
  rows.slice(count).forEach((row) => row.remove());
  [...moved.children].slice(0, gap > 0 ? count + 1 : count).forEach((row) => row.remove());
  if (moved.matches("ol")) moved.start += count;
  return rest;
}

// Moves what does not fit to new slides. A caption is never left behind without its subject.
function flow(page) {
  const waiting = [...page.children];
  page.replaceChildren();
  while (waiting.length) {
    const block = waiting.shift();
    const alone = [...page.children].every((other) => other.matches(".caption"));
    page.append(block);
    if (!overflows(page)) continue;
    if (!alone) waiting.unshift(page.removeChild(block));
    else if (rowsOf(block)?.children.length > 1) waiting.unshift(cut(page, block));
    if (waiting.length) page = addPageAfter(page);
  }
}

// Each tab has its own height. Where the words fill the slide, the title and the pictures go.
function fitViewer(viewer) {
  viewer.classList.remove("full");
  dropSpares(viewer.parentElement);
  viewer.classList.toggle("full", overflows(viewer.parentElement));
}

// Gives each element the first size at which it fits.
function chooseSize(elements, sizes, tooLarge) {
  for (const size of sizes) {
    for (const element of elements) element.style.setProperty("--grow", size);
    elements = elements.filter(tooLarge);
  }
}

// Fonts, pictures and attention viewers must have their final size before anything is measured.
await Promise.allSettled([...document.fonts].map((font) => font.load()));
await Promise.allSettled([...document.images].map((image) => image.decode()));
while (document.querySelector(".av:not(.av-live)")) await new Promise((go) => setTimeout(go, 20));

const all = (selector) => [...document.querySelectorAll(selector)];
for (const details of all("footer details")) {
  const opened = Object.assign(document.createElement("div"), { className: "opened" });
  opened.append(...[...details.childNodes].filter((node) => node.nodeName !== "SUMMARY"));
  details.append(opened);
  details.name = "opened"; // one at a time
}
for (const viewer of all(".viewer")) {
  viewer.classList.toggle("few", viewer.querySelectorAll(".av-word").length <= 16);
  fitViewer(viewer);
  viewer.querySelector(".av-tabs").addEventListener("click", () => fitViewer(viewer));
}
const tooTall = (title) => title.firstChild.offsetHeight > title.clientHeight;
chooseSize(all("section > h2"), [1, 0.85, 0.75, 0.67], tooTall);
chooseSize(all(".finding"), [1, 0.8], (title) => title.offsetHeight > 40);
for (const page of all(".page").filter(overflows)) {
  page.classList.add("tight");
  dropSpares(page);
  if (overflows(page)) flow(page);
}
chooseSize(all(".page:not(:has(.viewer))"), [1.45, 1.3, 1.15, 1], overflows);

// ← and → always turn the slide. In the viewer, ↑ and ↓ move from word to word.
addEventListener("keydown", (event) => {
  if (["ArrowLeft", "ArrowRight"].includes(event.key) && event.target.closest(".av, footer")) {
    event.stopPropagation();
    event.preventDefault();
    event.key === "ArrowLeft" ? Reveal.prev() : Reveal.next();
  }
}, { capture: true });

document.querySelector("main").classList.add("reveal");
Reveal.initialize({
  width: 1280,
  height: 720,
  margin: 0,
  maxScale: 4,
  center: false,
  controls: false,
  hash: true,
  slideNumber: "c/t",
  transition: "none",
  plugins: [RevealNotes],
  keyboardCondition: (event) => !event.defaultPrevented, // the viewer took it
});
Reveal.on("slidechanged", () => {
  document.activeElement.blur(); // or a viewer out of sight keeps the keys
  for (const details of all("footer [open]")) details.open = false;
});
