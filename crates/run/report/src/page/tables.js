// The tables, each in a fold. A long one shows a page of rows at a time, and can be filtered.
const ROWS_BY_LINE = 5, ROWS_OF_DETAILS = 12;

function tableFold({ title, columns, rows, isOfKeys }, firstRows) {
  const MORE_ROWS = 200;
  const body = element("tbody", ""), more = element("button", "more"), filter = element("input", "filter");
  let shown = firstRows;

  const cells = (tag, texts) => texts.map((text, at) => {
    const made = element(tag, columns[at].number ? "number" : "", text);
    // A narrow page has no room for columns, so each cell says what it is.
    made.dataset.title = columns[at].title;
    return made;
  });
  const row = (at) => {
    const made = element("tr", isOfKeys ? "key" : "", ...cells("td", rows[at]));
    made.dataset.row = at;
    if (isOfKeys) pressable(made, () => chooseAndShow(at));
    return made;
  };
  const mark = () => {
    for (const made of body.children) made.ariaCurrent = made.classList.toggle("chosen", +made.dataset.row === choice.key);
  };
  const draw = () => {
    const text = filter.value.toLowerCase();
    const matches = [...rows.keys()].filter((at) => rows[at].join(" ").toLowerCase().includes(text));
    body.replaceChildren(...matches.slice(0, shown).map(row));
    filter.hidden = rows.length <= ROWS_OF_DETAILS || shown === ROWS_BY_LINE;
    more.hidden = matches.length <= shown;
    more.textContent = `Show more (${count(matches.length - shown)} left)`;
    if (isOfKeys) mark();
  };

  Object.assign(filter, { type: "search", placeholder: "Filter", ariaLabel: `Filter ${title}` });
  filter.addEventListener("input", draw);
  more.addEventListener("click", () => {
    shown += MORE_ROWS;
    draw();
  });
  const head = element("thead", "", element("tr", "", ...cells("th", columns.map((column) => column.title))));
  const note = count(rows.length) + (isOfKeys ? " named queues between the device and the host; choose one to follow it" : "");
  if (isOfKeys) choice.listeners.push(mark);
  draw();
  return fold(title, note, filter, element("table", "", head, body), more);
}

// The first table says where the time goes, so it is open. For a TFLite model, that is its stretches.
if (data.stretches) byId("tables-by-line").append(Object.assign(tableFold(data.stretches, ROWS_OF_DETAILS), { id: "stretches", open: true }));
byId("tables-by-line").append(...data.tablesByLine.map((table, at) => Object.assign(tableFold(table, ROWS_BY_LINE), { open: at === 0 && !data.stretches })));
for (const table of data.tables) {
  byId(table.isOfKeys ? "keys" : "tables").append(Object.assign(tableFold(table, ROWS_OF_DETAILS), { open: table.isOfKeys && isSteered }));
}
