// One result of a cell: its verdict, its causes, and the evidence behind them.

/** @param {string} title @param {Child[]} content */
function section(title, content) {
  return element("section", {}, [element("h3", {}, [title]), ...content]);
}

/** @param {Result} result */
function verdictLine(result) {
  /** @type {Verdict} */
  const verdict = valueAt(result[0]);
  const [, , , runner, finished] = verdict;
  return element("p", {}, [
    chip(verdict),
    " ",
    mutedText([`runner ${runner}`, finished].filter(Boolean).join(" · ")),
  ]);
}

/** @param {Result} result */
function otherResult(result) {
  /** @type {Verdict} */
  const [, , text, runner] = valueAt(result[0]);
  const summary = element("summary", {}, [`Runner ${runner}: ${text}`]);
  return element("details", { class: "other" }, [
    summary,
    ...explanation(result),
    testSection(result),
    ...evidence(result),
  ]);
}

/** @param {Result} result @returns {Child[]} */
function explanation([verdict, message, causes, , , , , findings]) {
  /** @type {Verdict} */
  const [, , , , , , unexpected] = valueAt(verdict);
  return [
    unexpected !== null && element("p", { class: "notice" }, prose(unexpected)),
    messageBlock(valueAt(message)),
    ...causes.map((index) => causeNote(valueAt(index))),
    findings.length > 0 &&
      section(
        "Findings",
        findings.map((index) => findingNote(valueAt(index))),
      ),
  ];
}

/** @param {Finding} finding */
function findingNote({ title, is_warning, message, lines }) {
  return element("div", { class: is_warning ? "finding warning" : "finding" }, [
    element("h3", {}, [title]),
    element("p", {}, prose(message)),
    lines.length > 0 && termList(lines),
  ]);
}

/** @param {Cause} cause */
function causeNote({ id, summary, fix, evidence, tried }) {
  return element("div", { class: "cause" }, [
    element("h3", {}, [id]),
    element("p", {}, prose(summary)),
    evidence.length > 0 && bulletList(evidence, { class: "quiet" }),
    fix !== "" && labelled("Fix", fix),
    ...tried.map((text) => labelled("Tried", text)),
  ]);
}

/** @param {Result} result @returns {Child[]} */
function evidence([verdict, , , sections, stages, milliseconds]) {
  /** @type {Verdict} */
  const [, , , , , isWhole] = valueAt(verdict);
  const cut = "To keep this page small, the rest of this cell's evidence is only in results.json.";
  const rows = stages.map((stage, index) => stageRow(valueAt(stage), milliseconds[index]));
  return [
    rows.length > 0 && section("Stages", rows),
    !isWhole && element("p", {}, [mutedText(cut)]),
    ...sections.map((index) => factList(valueAt(index))),
  ];
}

/** @param {Stage} stage @param {number} milliseconds */
function stageRow([name, status, cached, words, lines], milliseconds) {
  /** @param {ValueIndex} list @param {string} separator */
  const joined = (list, separator) =>
    /** @type {ValueIndex[]} */ (valueAt(list)).map(valueAt).join(separator);
  const command = joined(words, " ");
  const log = joined(lines, "\n");
  const isBad = status !== "ok";
  const line = [
    element("b", {}, [name]),
    element("span", { class: isBad ? "bad" : "" }, [status]),
    mutedText(`${cached ? "cached · " : ""}${milliseconds} ms`),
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

/** @param {DetailSection} section */
function factList({ title, rows }) {
  return section(title, [termList(rows)]);
}

/** @param {[label: string, text: string][]} rows */
function termList(rows) {
  const terms = rows.flatMap(([label, text]) => [
    element("dt", {}, [label]),
    element("dd", {}, [text]),
  ]);
  return element("dl", {}, terms);
}
