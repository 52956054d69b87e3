// A bundle of its own, which the kernel sends when an editor is first opened.
import {
  defaultKeymap,
  history,
  historyKeymap,
  indentLess,
  indentMore,
  insertNewlineKeepIndent,
} from "@codemirror/commands";
import { json } from "@codemirror/lang-json";
import {
  bracketMatching,
  foldGutter,
  foldKeymap,
  HighlightStyle,
  indentOnInput,
  indentUnit,
  syntaxHighlighting,
} from "@codemirror/language";
import { EditorState } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { visible } from "../parts/format";
import { longTexts, openIfOnlyText } from "./longTexts";

export interface Options {
  /** What it starts with. */
  text: string;
  label: string;
  /** It is a file's text, and not JSON. */
  plain?: boolean;
  readOnly?: boolean;
}

const colours = HighlightStyle.define([
  { tag: tags.string, color: "var(--text)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--atom)" },
  { tag: tags.propertyName, color: "var(--fg)" },
]);

const forJson = () => [
  foldGutter(),
  indentOnInput(),
  bracketMatching(),
  json(),
  syntaxHighlighting(colours),
  longTexts,
];

function spelledOut(code: number, _description: string | null, placeholder: string) {
  const [span, character] = [document.createElement("span"), String.fromCharCode(code)];
  span.className = "cm-specialChar";
  span.textContent = visible(character) === character ? placeholder : visible(character);
  return span;
}

function forFile(text: string) {
  const unit = /^\t/m.test(text) ? "\t" : (/^ {2,8}(?=\S)/m.exec(text)?.[0] ?? "    ");
  return [
    // By default a carriage return would end a line too, and come back as a line feed.
    EditorState.lineSeparator.of("\n"),
    EditorView.clipboardInputFilter.of((pasted) => pasted.replaceAll("\r\n", "\n")),
    highlightSpecialChars({ render: spelledOut, addSpecialChars: /[\u202a-\u202e\u2066-\u2069]/ }),
    indentUnit.of(unit),
    keymap.of([
      { key: "Enter", run: (view) => view.state.readOnly || insertNewlineKeepIndent(view) },
      { key: "Tab", run: indentMore, shift: indentLess },
    ]),
  ];
}

export function mount(parent: HTMLElement, options: Options, onChange: (text: string) => void) {
  const view = new EditorView({
    parent,
    doc: options.text,
    extensions: [
      lineNumbers(),
      history(),
      options.plain ? forFile(options.text) : forJson(),
      keymap.of([...defaultKeymap, ...historyKeymap, ...foldKeymap]),
      EditorState.readOnly.of(!!options.readOnly),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": options.label }),
      EditorView.updateListener.of((update) => update.docChanged && onChange(update.state.doc.toString())),
    ],
  });
  if (!options.plain) openIfOnlyText(view);
  return () => view.destroy();
}
