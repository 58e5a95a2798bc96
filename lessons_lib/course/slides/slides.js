// Moves what does not fit on a slide to a new one, and then starts reveal.js.

const SMALLEST = 0.75; // a block that is still too tall at this size scrolls instead
const SQUEEZE = 1.08; // so little too much is shrunk to fit, and not given a slide of its own
const overflows = (page, allowed = 1) => page.scrollHeight > allowed * page.clientHeight;

function addPageAfter(page) {
  const slide = page.parentElement.cloneNode(true);
  slide.querySelector(".page").replaceChildren();
  page.parentElement.after(slide);
  return slide.querySelector(".page");
}

function flow(page) {
  const blocks = [...page.children];
  page.replaceChildren();
  for (const block of blocks) {
    page.append(block);
    if (!overflows(page, SQUEEZE) || page.children.length === 1) continue;
    const [full, next] = [page, addPageAfter(page)];
    next.append(block);
    while (full.lastElementChild?.matches(".leads")) {
      const lead = full.lastElementChild;
      next.prepend(lead);
      if (overflows(next, SQUEEZE) && !lead.matches(".heading")) {
        full.append(lead);
        break;
      }
    }
    if (!full.children.length) full.parentElement.remove();
    page = next;
  }
}

function shrink(page) {
  for (let zoom = 1; overflows(page) && zoom >= SMALLEST; zoom -= 1 / 32) {
    for (const block of page.children) block.style.zoom = zoom;
  }
}

// Pictures and attention viewers must have their final size before anything is measured.
await Promise.all([...document.images].map((image) => image.decode()));
while (document.querySelector(".av:not(.av-live)")) await new Promise((go) => setTimeout(go, 20));

document.querySelectorAll(".page").forEach(flow);
let section = "";
for (const page of document.querySelectorAll(".page")) {
  shrink(page);
  section = page.querySelector("h2")?.textContent ?? section;
  page.parentElement.querySelector("footer span").textContent = section;
}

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
  // The viewer takes the keys that it uses. An arrow that moved nothing was at the end of its row.
  keyboardCondition: (event) =>
    !event.defaultPrevented || (event.key.startsWith("Arrow") && event.target === document.activeElement),
});
Reveal.on("slidechanged", () => document.activeElement.blur()); // or a viewer out of sight keeps them
