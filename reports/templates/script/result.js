// One result of a cell: its verdict, its causes, and the evidence behind them.

/** @param {string} title @param {Child[]} content */
function titled(title, content) {
  return element("section", {}, [element("h3", {}, [title]), ...content]);
}

/** @param {Result} result */
function verdictLine(result) {
  /** @type {Verdict} */
  const verdict = pooled(result[0]);
  const [, , , runner, finished] = verdict;
  return element("p", {}, [
    chip(verdict),
    " ",
    quiet([`runner ${runner}`, finished].filter(Boolean).join(" · ")),
  ]);
}

/** @param {Result} result */
function otherResult(result) {
  /** @type {Verdict} */
  const [, , text, runner] = pooled(result[0]);
  const summary = element("summary", {}, [`Runner ${runner}: ${text}`]);
  return element("details", { class: "other" }, [
    summary,
    ...explanation(result),
    ...evidence(result),
  ]);
}

/** @param {Result} result @returns {Child[]} */
function explanation([, message, causes]) {
  /** @type {string | null} */
  const text = pooled(message);
  return [
    text !== null && element("pre", {}, [text]),
    ...causes.map((ref) => causeNote(pooled(ref))),
  ];
}

/** @param {Cause} cause */
function causeNote({ id, summary, fix, evidence }) {
  return element("div", { class: "cause" }, [
    element("h3", {}, [id]),
    element("p", {}, [summary]),
    evidence.length > 0 &&
      element(
        "ul",
        { class: "quiet" },
        evidence.map((text) => element("li", {}, [text])),
      ),
    fix !== "" && element("p", {}, [element("b", {}, ["Fix: "]), fix]),
  ]);
}

/** @param {Result} result @returns {Child[]} */
function evidence([verdict, , , sections, stages, milliseconds]) {
  /** @type {Verdict} */
  const [, , , , , isWhole] = pooled(verdict);
  const cut = "To keep this page small, the rest of this cell's evidence is only in results.json.";
  const rows = stages.map((ref, place) => stageRow(pooled(ref), milliseconds[place]));
  return [
    rows.length > 0 && titled("Stages", rows),
    !isWhole && element("p", {}, [quiet(cut)]),
    ...sections.map((ref) => factList(pooled(ref))),
  ];
}

/** @param {Stage} stage @param {number} milliseconds */
function stageRow([name, status, cached, words, lines], milliseconds) {
  /** @param {Ref} list @param {string} separator */
  const joined = (list, separator) =>
    /** @type {Ref[]} */ (pooled(list)).map(pooled).join(separator);
  const [command, log] = [joined(words, " "), joined(lines, "\n")];
  const isBad = status !== "ok";
  const line = [
    element("b", {}, [name]),
    element("span", { class: isBad ? "bad" : "" }, [status]),
    quiet(`${cached ? "cached · " : ""}${milliseconds} ms`),
  ];
  if (!command && !log) return element("div", { class: "stage stage-line" }, line);
  const row = element("details", { class: "stage" }, [
    element("summary", { class: "stage-line" }, line),
    command !== "" && element("pre", {}, [`$ ${command}`]),
    log !== "" && element("pre", { class: "log", tabindex: "0" }, [log]),
  ]);
  row.open = isBad;
  return row;
}

/** @param {Section} section */
function factList({ title, rows }) {
  const terms = rows.flatMap(([label, text]) => [
    element("dt", {}, [label]),
    element("dd", {}, [text]),
  ]);
  return titled(title, [element("dl", {}, terms)]);
}
