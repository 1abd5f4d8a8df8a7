// The main view: pick a Flink and a Python; the recommended pins, then the grid.

function versionsView(selection) {
  const { target, notice } = selection;
  const loose = cellsAt(target.cells).filter((cell) => !cell.pair);
  const fullest = fullestOf(targetsOf(target.flink));
  return [
    notice && el("p.notice", { role: "alert" }, notice),
    pickers(target),
    recommendedCard(target),
    el(
      "div.explorer",
      null,
      el(
        "section.card",
        null,
        el("h2", null, "pandas \u00d7 pyarrow"),
        el(
          "p.quiet",
          null,
          `${count(target.cells.length, "run")}. A square shows the best run of its pair. `,
          fullest.squares.length > 2 * target.squares.length &&
            el("a", { href: address({ flink: fullest.flink, python: fullest.python }) }, `Python ${fullest.python} has a fuller grid.`),
        ),
        heatMap(selection),
        statusLegend({ look: "bare", ...data.mixed }, { look: "bare", sign: "\u2605", label: "recommended" }),
        loose.length > 0 && [
          el("h3", null, "Outside the grid"),
          el("ul.runs", null, loose.map((cell) => el("li", null, cellLink(cell, selection.cell)))),
        ],
      ),
      detailPanel(selection),
    ),
  ];
}

function fullestOf(targets) {
  return targets.reduce((best, other) => (other.squares.length >= best.squares.length ? other : best));
}

function pickers(target) {
  function picker(name, values, current, selectionFor) {
    const option = (value) =>
      el(
        "a",
        {
          href: address(selectionFor(value)),
          "aria-label": `${name} ${value}`,
          "aria-current": value === current && "true",
          "data-key": `${name} ${value}`,
        },
        value,
      );
    return el("nav.picker", { "aria-label": name }, el("span.label", null, name), el("div", null, values.map(option)));
  }
  const pythons = targetsOf(target.flink).map((other) => other.python);
  return el(
    "div.pickers",
    null,
    picker("Flink", flinks, target.flink, (flink) => ({ flink })),
    picker("Python", pythons, target.python, (python) => ({ flink: target.flink, python })),
  );
}

function recommendedCard(target) {
  const cell = recommendedOf(target);
  const heading = `Recommended for Flink ${target.flink} on Python ${target.python}`;
  const plain = cellsAt(target.cells).find((other) => other.plain);
  const warning = plain && !works(plain) && failureNote(plain, "A plain pip install does not work.");
  if (!cell) {
    const none = "No declared set is known to work here.";
    return el("section.card.recommended", null, el("h2", null, heading), el("p", null, none), warning);
  }
  const { install, installAll, build, file, text, packages } = target.recommended;
  const served = data.besideFiles && location.protocol.startsWith("http");
  const url = new URL(`constraints/${file}`, location.href).href;
  const href = served ? url : `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`;
  const exact = served ? installAll.replace(file, () => `'${url.replaceAll("'", "%27")}'`) : installAll;
  const sameSet = (other) => other.pair && ["pandas", "pyarrow", "numpy"].every((name) => other.versions[name] === cell.versions[name]);
  const twins = cellsAt(target.cells).filter((other) => sameSet(other) && !other.plain && !other.project);
  const javas = unique(twins.filter(works).map((other) => other.java));
  const { pandas, pyarrow, numpy, Beam } = cell.versions;
  return el(
    "section.card.recommended",
    null,
    el(
      "div",
      null,
      el("h2", null, heading),
      facts("pins", Object.entries({ pandas, pyarrow, numpy, Beam, Java: javas.sort(byNumber).join(", ") })),
      warning,
      twins.filter((other) => !works(other)).map((other) => failureNote(other, `Not on Java ${other.java}.`)),
      hazardNote(cell),
      el("p.quiet", null, `The newest set that the packages declare and that passed, run on ${cell.evidence.date}.`),
    ),
    el(
      "div",
      null,
      commandBox("Install", install),
      commandBox(`Or pin all ${packages} packages as tested`, exact, el("a", { href, download: file }, "Download the constraints")),
      commandBox("Or build an archive for the cluster", build),
    ),
  );
}

function failureNote(cell, headline) {
  const link = el("a", { href: addressOf(cell) }, headline);
  return el("p.note", null, statusMark(cell.status), el("span", null, link, ` ${cell.cause}`));
}

function hazardNote(cell) {
  // The full suite runs on one Python of each release, and the hazards are mostly Flink's own.
  const probed = cell.full ? cell : targetsOf(cell.flink).map(recommendedOf).findLast((other) => other?.full);
  const link = (text) => el("a", { href: address({ view: "hazards" }) }, text);
  const { look, sign } = VERDICTS.get("wrong");
  const note = (...text) => el("p.note", null, mark(look, sign), el("span", null, ...text));
  if (!probed) return note(link("Value hazards"), " were not probed on this release. On others they change data without an error.");
  const silent = data.hazards.filter((hazard) => probed.probes[hazard.name] === "wrong").length;
  const where = probed === cell ? ", even here." : `. They were probed on Python ${probed.python}, and not on this one.`;
  return silent > 0 && note(link(count(silent, "value hazard")), ` can change data without an error${where}`);
}

function heatMap({ target, pair }) {
  const recommended = recommendedOf(target);
  const rows = [...target.pyarrow].reverse();
  const entry = pair ?? [target.pandas[0], rows[0]];
  function squareAt(pandas, pyarrow) {
    const here = (other) => other?.[0] === pandas && other?.[1] === pyarrow;
    const square = target.squares.find((other) => here(other.pair));
    const status = statuses.get(square ? data.cells[square.cells[0]].status : "untested");
    const starred = here(recommended?.pair);
    const remarks = [status.label, square?.mixed && data.mixed.label, starred && "recommended"];
    const label = `pandas ${pandas}, pyarrow ${pyarrow}: ${remarks.filter(Boolean).join("; ")}`;
    const attributes = {
      href: address({ flink: target.flink, python: target.python, pandas, pyarrow }),
      title: label,
      "aria-label": label,
      "aria-current": here(pair) && "true",
      "data-key": `square ${pandas} ${pyarrow}`,
      tabindex: here(entry) ? "0" : "-1",
    };
    const signs = [status.sign, square?.mixed && data.mixed.sign, starred && "\u2605"];
    return el("td", null, el(`a.square.${status.id}`, attributes, signs));
  }
  const columnHead = (pandas) => el("th", { scope: "col" }, el("small", null, "pandas"), pandas);
  const row = (pyarrow) =>
    el(
      "tr",
      null,
      el("th", { scope: "row" }, el("small", null, "pyarrow "), pyarrow),
      target.pandas.map((pandas) => squareAt(pandas, pyarrow)),
    );
  return el(
    "table.heat",
    { role: "grid", "aria-label": "pandas by pyarrow. Arrow keys move; Enter opens a cell.", keydown: moveInGrid },
    el("thead", null, el("tr", null, el("td"), target.pandas.map(columnHead))),
    el("tbody", null, rows.map(row)),
  );
}

function moveInGrid(event) {
  const from = event.target.closest("td");
  if (!from || event.altKey || event.ctrlKey || event.metaKey) return;
  const row = from.parentElement;
  const step = {
    ArrowLeft: () => from.previousElementSibling,
    ArrowRight: () => from.nextElementSibling,
    ArrowUp: () => row.previousElementSibling?.cells[from.cellIndex],
    ArrowDown: () => row.nextElementSibling?.cells[from.cellIndex],
    Home: () => row.cells[1],
    End: () => row.lastElementChild,
    " ": () => (event.target.click(), null),
  }[event.key];
  if (!step) return;
  event.preventDefault();
  const square = step()?.querySelector("a");
  if (!square) return;
  event.target.tabIndex = -1;
  square.tabIndex = 0;
  square.focus();
}
