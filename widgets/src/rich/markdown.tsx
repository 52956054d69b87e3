// The library only reads. Its tokens become elements here, so no recorded text is ever parsed as HTML.
import { Marked, type MarkedToken, type Token, type Tokens } from "marked";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { part, usePart } from "../link/lazy";
import { Copy } from "../parts/Copy";
import { Picture } from "../parts/Picture";

const highlighting = part(() => import("../lazy/highlight"));
const LONGEST_HIGHLIGHTED = 30_000;

// A prompt's <tags> are text, and what lies between them is Markdown. One ~ mostly means "about".
const reader = new Marked({
  tokenizer: {
    html: () => undefined,
    tag: () => undefined,
    def: () => undefined,
    del: (source) => (source.startsWith("~~") ? false : undefined),
  },
});

function CodeBlock({ code, language }: { code: string; language: string }) {
  const wanted = !!language && code.length <= LONGEST_HIGHLIGHTED;
  const library = usePart(highlighting, wanted).value;
  const drawn = useMemo(
    () => (wanted && library?.highlight(code, language)) || code,
    [library, code, language],
  );
  return (
    <div class="block">
      <span class="about">
        {language} <Copy text={code} />
      </span>
      <pre>{drawn}</pre>
    </div>
  );
}

function Link({ href, tokens, raw }: Tokens.Link) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return <>{raw}</>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer nofollow">
      {all(tokens)}
    </a>
  );
}

function Table({ header, rows }: Tokens.Table) {
  const cells = (row: Tokens.TableCell[], Cell: "th" | "td") => (
    <tr>
      {row.map(({ tokens, align }, at) => (
        <Cell key={at} style={{ textAlign: align }}>
          {all(tokens)}
        </Cell>
      ))}
    </tr>
  );
  return (
    <div class="wide">
      <table>
        <thead>{cells(header, "th")}</thead>
        <tbody>{rows.map((row) => cells(row, "td"))}</tbody>
      </table>
    </div>
  );
}

function one(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
      return null;
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return token.depth < 3 ? <h5>{all(token.tokens)}</h5> : <h6>{all(token.tokens)}</h6>;
    case "code":
      return <CodeBlock code={token.text} language={token.lang?.match(/^[\w+#-]{1,20}/)?.[0] ?? ""} />;
    case "blockquote":
      return <blockquote>{all(token.tokens)}</blockquote>;
    case "list":
      return token.ordered ? <ol>{all(token.items)}</ol> : <ul>{all(token.items)}</ul>;
    case "list_item":
      // An item keeps the number that was written.
      return <li value={token.raw.match(/^\s*(\d+)[.)]/)?.[1]}>{all(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return <Table {...token} />;
    case "hr":
      return <hr />;
    case "br":
      return <br />;
    case "strong":
      // To a programmer, __init__ is a name.
      return /^__\w+__$/.test(token.raw) ? token.raw : <strong>{all(token.tokens)}</strong>;
    case "em":
      return <em>{all(token.tokens)}</em>;
    case "del":
      return <s>{all(token.tokens)}</s>;
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return <Link {...token} />;
    case "image":
      return token.href ? <Picture url={token.href} /> : token.raw;
    case "text":
      return token.tokens ? all(token.tokens) : token.raw;
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

const all = (tokens: Token[]): ComponentChildren => (tokens as MarkedToken[]).map(one);

export const markdown = (text: string) => all(reader.lexer(text));
