// The tables. A long one shows a page of rows at a time, and can be filtered.
for (const { title, columns, rows } of data.tables) {
  const FIRST_ROWS = 25, MORE_ROWS = 200;
  const body = element("tbody", ""), more = element("button", "more"), filter = element("input", "");
  const cells = (tag, texts) => texts.map((text, at) => element(tag, columns[at].number ? "number" : "", text));
  let shown = FIRST_ROWS;

  const row = (at) => {
    const made = element("tr", "", ...cells("td", rows[at]));
    if (title === "Keys") {
      made.className = at === choice.key ? "key chosen" : "key";
      made.onclick = () => choose(at, data.keys[at].to === "host" ? "device" : "host");
    }
    return made;
  };
  const draw = () => {
    const text = filter.value.toLowerCase();
    const matches = [...rows.keys()].filter((at) => rows[at].join(" ").toLowerCase().includes(text));
    body.replaceChildren(...matches.slice(0, shown).map(row));
    more.hidden = matches.length <= shown;
    more.textContent = `Show more (${matches.length - shown} left)`;
  };

  Object.assign(filter, { type: "search", placeholder: "Filter", ariaLabel: `Filter ${title}`, hidden: rows.length <= FIRST_ROWS, oninput: draw });
  more.onclick = () => {
    shown += MORE_ROWS;
    draw();
  };
  if (title === "Keys") choice.listeners.push(draw);
  const heading = element("div", "heading", element("h2", "", title), element("span", "quiet", `${rows.length}`), filter);
  const head = element("thead", "", element("tr", "", ...cells("th", columns.map((column) => column.title))));
  byId("tables").append(element("section", "", heading, element("div", "scroller", element("table", "", head, body)), more));
  draw();
}
