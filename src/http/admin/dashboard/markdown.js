// A worker's Markdown as elements. The library only parses: no HTML is ever made, and nothing is loaded.

import { element } from "./dom.js";
import MarkdownIt from "./vendor/markdown-it.js";

/** Past this, parsing would hold the page up for seconds. */
const LONGEST_PARSED = 500_000;
/** Thousands of nested elements crash a browser's tab. */
const DEEPEST = 50;
const PLAIN_PIECE = /[\s\S]{1,20000}(?:\n|$)|[\s\S]{1,20000}/gu;
const TAGS = new Set("a blockquote em h1 h2 h3 h4 h5 h6 li ol p s strong table tbody td th thead tr ul".split(" "));

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true });
// A file's name, such as main.rs, is no link.
parser.linkify.set({ fuzzyLink: false });

/** @param {string} text */
export function markdown(text) {
  if (text.length > LONGEST_PARSED) return plain(text);
  const root = element("div", { className: "markdown" });
  build(parser.parse(text, {}), root);
  return root;
}

/** In pieces, of which a browser lays out only those in sight. @param {string} text */
export function plain(text) {
  const pieces = text.match(PLAIN_PIECE) ?? [];
  return element("div", { className: "plain" }, ...pieces.map((piece) => element("div", {}, piece)));
}

/** A link that leads only to the web, in another tab. @param {string} url @param {...any} children */
export function link(url, ...children) {
  if (!/^(https?|mailto):/i.test(url)) return element("span", { title: url }, ...children);
  return element("a", { href: url, title: url, target: "_blank", rel: "noopener noreferrer" }, ...children);
}

/** @param {any[]} tokens @param {Element} root */
function build(tokens, root) {
  const open = [root];
  for (const token of tokens.filter((it) => !it.hidden)) {
    const parent = open.at(-1);
    if (token.nesting > 0) open.push(open.length > DEEPEST ? parent : parent.appendChild(container(token)));
    else if (token.nesting < 0) open.pop();
    else if (token.type === "inline") build(token.children, parent);
    else parent.append(leaf(token));
  }
}

/** @param {any} token */
function container(token) {
  if (token.tag === "a") return link(token.attrGet("href"));
  const made = element(TAGS.has(token.tag) ? token.tag : "span", {});
  if (token.tag === "ol") made.start = token.attrGet("start") ?? 1;
  return made;
}

/** @param {any} token */
function leaf(token) {
  switch (token.type) {
    case "code_inline":
      return element("code", {}, token.content);
    case "code_block":
    case "fence":
      return element("pre", { tabIndex: 0 }, token.content);
    case "softbreak":
    case "hardbreak":
      return element("br", {});
    case "hr":
      return element("hr", {});
    case "image":
      return link(token.attrGet("src"), `[image: ${token.content}]`);
    default:
      return token.content;
  }
}
