// Lays out every slide at once, with its buttons open, and lists what a room could not read.
() => {
  const style = document.head.appendChild(document.createElement("style"));
  style.textContent = ".slides > section { display: block !important; transform: none !important }";
  const slides = Reveal.getSlides();
  for (const details of document.querySelectorAll("footer details")) {
    details.name = "";
    details.open = true;
  }
  const faults = new Set();
  let smallest = Infinity;
  slides.forEach((slide, index) => {
    const fault = (what) => faults.add(`slide ${index + 1}: ${what}`);
    const texts = document.createTreeWalker(slide, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      const [text, element] = [texts.currentNode.data.trim(), texts.currentNode.parentElement];
      if (!text || !element.checkVisibility()) continue;
      const matrix = element.getScreenCTM?.();
      const scale = matrix ? Math.hypot(matrix.a, matrix.b) : Reveal.getScale() * element.currentCSSZoom;
      const size = parseFloat(getComputedStyle(element).fontSize) * scale;
      smallest = Math.min(smallest, size);
      if (size < 22) fault(`${size.toFixed(1)} px`);
    }
    const page = slide.querySelector(".page");
    for (const tab of [null, ...slide.querySelectorAll(".av-tabs button")]) {
      tab?.click();
      if (page.scrollHeight > page.clientHeight) fault(`too tall by ${page.scrollHeight - page.clientHeight}`);
    }
    if (page.scrollWidth > page.clientWidth) fault("too wide");
    if (!page.querySelector(":scope > :not(.caption)") && index) fault("no subject");
    for (const part of slide.querySelectorAll(":scope > h2 > *, footer summary, .opened")) {
      const box = part.getBoundingClientRect();
      if (box.top < 0 || box.left < 0 || box.bottom > 720 || box.right > 1280) fault("off the slide");
    }
  });
  return { smallest, faults: [...faults] };
}
