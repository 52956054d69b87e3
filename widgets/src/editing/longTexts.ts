// In the JSON editor, a long string opens in a text box, where a line break is not `\n`.
import { type EditorState, type Range, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";

const STRING = /("[^"\\\n]*(?:\\.[^"\\\n]*)*")(\s*:)?/g;
const LONG = 80;
/** Of a string that is twice as long as this, only so much stays in the JSON. */
const SHOWN = 120;

interface Literal {
  from: number;
  to: number;
  /** The key that it stands under, or comes after. */
  name: string;
}

function longLiterals(state: EditorState): Literal[] {
  const found = [];
  let name = "Value";
  for (const { 1: literal = "", 2: colon, index } of state.doc.toString().matchAll(STRING)) {
    if (colon) name = literal.slice(1, -1);
    else if (literal.length > LONG || literal.includes("\\n"))
      found.push({ from: index, to: index + literal.length, name });
  }
  return found;
}

function element(tag: string, className = "", textContent = ""): HTMLElement {
  return Object.assign(document.createElement(tag), { className, textContent });
}

/** Each key stroke in the box is written into the JSON, so nothing is left to confirm. */
function open(view: EditorView, { from, to, name }: Literal): HTMLElement | undefined {
  const literal = view.state.sliceDoc(from, to);
  let text: string;
  try {
    text = JSON.parse(literal);
  } catch {
    return; // the review says what is wrong with it
  }
  const box = Object.assign(document.createElement("textarea"), { value: text, spellcheck: false });
  box.setAttribute("aria-label", `${name} as text`);
  // The box has only line feeds.
  const [untouched, lineEnd] = [
    box.value,
    text.includes("\r\n") && !/(^|[^\r])\n/.test(text) ? "\r\n" : "\n",
  ];
  box.oninput = () => {
    const insert = box.value === untouched ? literal : JSON.stringify(box.value.replaceAll("\n", lineEnd));
    view.dispatch({ changes: { from, to, insert } });
    to = from + insert.length;
  };
  const sheet = element("div", "as-text");
  const back = element("button", "link", "Back to the JSON");
  back.onclick = () => {
    sheet.remove();
    view.dom.inert = false;
    view.focus();
  };
  const bar = element("div");
  bar.append(element("b", "", name), back);
  sheet.append(bar, box);
  view.dom.after(sheet);
  view.dom.inert = true;
  return box;
}

class Opener extends WidgetType {
  constructor(readonly label: string) {
    super();
  }

  eq(other: Opener) {
    return other.label === this.label;
  }

  toDOM(view: EditorView) {
    const button = element("button", "opener", this.label);
    button.onclick = () => {
      const at = view.posAtDOM(button);
      const literal = longLiterals(view.state).find(({ from, to }) => from < at && at <= to);
      if (literal) open(view, literal)?.focus();
    };
    return button;
  }
}

function openers(state: EditorState): DecorationSet {
  const mark = ({ from, to }: Literal): Range<Decoration> =>
    to - from > 2 * SHOWN
      ? Decoration.replace({ widget: new Opener("… Open as text") }).range(from + SHOWN, to - 1)
      : Decoration.widget({ widget: new Opener("Open as text"), side: 1 }).range(to);
  return Decoration.set(longLiterals(state).map(mark));
}

export const longTexts = StateField.define({
  create: openers,
  update: (old, change) => (change.docChanged ? openers(change.state) : old),
  provide: (field) => [
    EditorView.decorations.from(field),
    EditorView.atomicRanges.of((view) => view.state.field(field)),
  ],
});

export function openIfOnlyText(view: EditorView): void {
  const [first] = longLiterals(view.state);
  if (first?.from === 0 && first.to === view.state.doc.length) open(view, first);
}
