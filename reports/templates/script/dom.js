// Making elements. Text only ever enters the page as text nodes and attribute values.

/** @typedef {Node | string | false | null} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children Those that are false, null or empty are left out.
 */
function element(tag, attributes = {}, children = []) {
  const node = document.createElement(tag);
  for (const name in attributes) node.setAttribute(name, attributes[name]);
  for (const child of children) if (child) node.append(child);
  return node;
}

/** @param {string} id */
function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} text */
function mutedText(text) {
  return element("span", { class: "quiet" }, [text]);
}

/** @param {Verdict} verdict */
function chip([outcome, device, text]) {
  return element("span", { class: `chip ${outcome} ${device}` }, [element("b", {}, [text])]);
}

/** @param {string} label @param {() => void} onClick */
function button(label, onClick) {
  const node = element("button", { type: "button" }, [label]);
  node.addEventListener("click", onClick);
  return node;
}

/** @param {string} text */
function capitalised(text) {
  return text === "lld" ? text : text[0].toUpperCase() + text.slice(1);
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Makes code of what stands between backticks, as harness/src/report/prose.rs does.
 * @param {string} text @returns {Child[]}
 */
function prose(text) {
  const parts = text.split(/\B`([^`\s](?:[^`\n]*[^`\s])?)`\B/);
  return parts.map((part, index) => (index % 2 ? element("code", {}, [part]) : part));
}

/** @param {string} label @param {string} text */
function labelled(label, text) {
  return element("p", {}, [element("b", {}, [`${label}:`]), " ", ...prose(text)]);
}

/** @param {string | null} message @returns {Child} */
function messageBlock(message) {
  return message !== null && element("pre", {}, prose(message));
}

/** @param {string[]} lines @param {Record<string, string>} attributes */
function bulletList(lines, attributes = {}) {
  return element(
    "ul",
    attributes,
    lines.map((line) => element("li", {}, prose(line))),
  );
}
