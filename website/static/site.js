// The menu opens at the current page.
const menu = document.querySelector(".sidebar-scroll");
const current = menu.querySelector(".current-page");
if (current) {
  const below = current.getBoundingClientRect().top - menu.getBoundingClientRect().top;
  menu.scrollTo({ top: below - menu.clientHeight / 2, behavior: "instant" });
}

// A figure opens at its full size, and scrolls if the screen is smaller.
const enlarged = document.querySelector("dialog.enlarged");
for (const figure of document.querySelectorAll("article img:not(.av img, a img)")) {
  const button = Object.assign(document.createElement("button"), { className: "enlarge" });
  button.dataset.hint = enlarged.dataset.hint;
  figure.replaceWith(button);
  button.append(figure);
  button.addEventListener("click", () => {
    const copy = Object.assign(new Image(), { src: figure.src, alt: figure.alt });
    enlarged.querySelector("div").replaceChildren(copy);
    enlarged.showModal();
  });
}
enlarged.querySelector("div").addEventListener("click", () => enlarged.close());
