/** Adds a part's style sheet to the page, once for all widgets. build.js calls it for `import "./x.css"`. */
export function addSheet(css: string): void {
  const added = document.head.querySelectorAll("style[data-avcr]");
  if ([...added].some((sheet) => sheet.textContent === css)) return;
  const sheet = document.createElement("style");
  sheet.dataset.avcr = "";
  sheet.textContent = css;
  document.head.append(sheet);
}
