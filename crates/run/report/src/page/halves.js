// The two halves side by side, with each send level with its receive. Only the rows in view exist.
{
  const ROW = 20, MARGIN = 20, GAP = 96;
  // A longer run of plain ops shows only its ends, until it is unfolded.
  const LONGEST_RUN = 7, RUN_END = 2;
  const SIDES = ["device", "host"];
  const view = byId("halves");
  const lines = Object.fromEntries(SIDES.map((side) => [
    side,
    data[side].map(([depth, role, text, place, partner]) => ({ side, depth, role, text, partner, place: data.places[place] })),
  ]));
  let rows = [], arrows = [], target = null, found = null, isUnfolded = false;

  function folded(all) {
    const shown = [];
    for (let start = 0; start < all.length; ) {
      let end = start;
      while (all[end]?.role === "op") end++;
      const hidden = end - start > LONGEST_RUN ? all.slice(start + RUN_END, end - RUN_END) : [];
      if (hidden.length && !isUnfolded && !hidden.some((line) => line.isUnfolded)) {
        const fold = { ...hidden[0], role: "fold", text: `… ${hidden.length} more ops`, place: "", hides: hidden[0] };
        shown.push(...all.slice(start, start + RUN_END), fold);
        start = end - RUN_END;
      }
      for (; start <= end && start < all.length; start++) shown.push(all[start]);
    }
    return shown;
  }

  function arrange() {
    const [device, host] = SIDES.map((side) => folded(lines[side]));
    const partners = new Map(host.map((line, at) => [line.partner, at]).reverse());
    let [left, right] = [0, 0];
    // Fills rows up to these lines.
    const advance = (toLeft, toRight) => {
      const count = Math.max(toLeft - left, toRight - right);
      for (let step = 0; step < count; step++) {
        rows.push([left < toLeft ? device[left++] : null, right < toRight ? host[right++] : null]);
      }
    };
    rows = [];
    const pairs = [];
    device.forEach((line, at) => {
      const other = line.partner === null ? undefined : partners.get(line.partner);
      if (other === undefined) return;
      pairs.push([line, host[other]]);
      if (other < right) return;
      advance(at, other);
      advance(at + 1, other + 1);
    });
    advance(device.length, host.length);
    rows.forEach((row, at) => row.forEach((line) => line && (line.row = at)));
    arrows = pairs.map(([left, right]) => ({ left, right, isToHost: left.role === "send" || left.role === "join" }));
    byId("sheet").style.height = `${rows.length * ROW}px`;
    draw();
  }

  const isKey = (line) => line.role === "send" || line.role === "recv";

  function cell(line) {
    if (!line) return element("div", "");
    const made = element("div", `line ${line.side} ${line.role}`, element("span", "code", line.text));
    made.append(element("span", "place", line.place.replace(/ \(.*$/, "").replace(/^.*[\\/]/, "")));
    made.style.paddingLeft = `${6 + 12 * Math.min(line.depth, 16)}px`;
    made.title = `${line.text}\n${line.place}`;
    made.classList.toggle("found", line === found);
    if (isKey(line)) {
      made.dataset.key = data.keys[line.partner].name;
      made.classList.toggle("chosen", line.partner === choice.key);
      made.classList.toggle("target", line === target);
      made.onclick = () => choose(line.partner, SIDES.find((side) => side !== line.side));
    } else if (line.hides) {
      made.onclick = () => {
        line.hides.isUnfolded = true;
        arrange();
      };
    }
    return made;
  }

  function arrow({ left, right, isToHost }) {
    const shape = (tag, className) => {
      const made = document.createElementNS(byId("arrows").namespaceURI, tag);
      made.setAttribute("class", className);
      return made;
    };
    const ends = [[6, (left.row + 0.5) * ROW], [GAP - 6, (right.row + 0.5) * ROW]];
    const [[x0, y0], [x1, y1]] = isToHost ? ends : ends.reverse();
    const back = isToHost ? -6 : 6;
    const group = shape("g", isKey(left) ? `key ${left.partner === choice.key ? "chosen" : ""}` : "");
    for (const className of ["reach", ""]) {
      const path = shape("path", className);
      path.setAttribute("d", `M${x0} ${y0}C${GAP / 2} ${y0} ${GAP / 2} ${y1} ${x1} ${y1}m${back} -4l${-back} 4l${back} 4`);
      group.append(path);
    }
    if (isKey(left)) group.onclick = () => choose(left.partner, isToHost ? "host" : "device");
    return group;
  }

  function draw() {
    const first = Math.max(0, Math.floor(view.scrollTop / ROW) - MARGIN);
    const last = first + Math.ceil(innerHeight / ROW) + 2 * MARGIN;
    byId("rows").style.top = `${first * ROW}px`;
    byId("rows").replaceChildren(...rows.slice(first, last).map(([left, right]) => element("div", "row", cell(left), cell(null), cell(right))));
    const isInView = ({ left, right }) => [left.row, right.row].some((row) => row >= first && row <= last);
    byId("arrows").replaceChildren(...arrows.filter(isInView).map(arrow));
  }

  function reveal(line) {
    const top = line.row * ROW;
    if (top < view.scrollTop || top + ROW > view.scrollTop + view.clientHeight) view.scrollTop = top - view.clientHeight / 2;
    draw();
    view.querySelector(line === found ? ".found" : ".target").scrollIntoView({ block: "nearest" });
  }

  choice.listeners.push((side) => {
    target = lines[side].find((line) => line.partner === choice.key);
    if (target) reveal(target);
    else draw();
  });

  // Typing finds the first match, and Enter the next.
  function find(after) {
    const text = byId("find").value.toLowerCase();
    const matches = SIDES.flatMap((side) => lines[side]).filter((line) => text && `${line.text} ${line.place}`.toLowerCase().includes(text));
    found = matches[(matches.indexOf(after) + 1) % matches.length];
    byId("find").classList.toggle("missing", text !== "" && !found);
    if (!found) return draw();
    found.isUnfolded = true;
    arrange();
    reveal(found);
  }

  byId("find").oninput = () => find(null);
  byId("find").onkeydown = (event) => event.key === "Enter" && find(found);
  byId("unfold").onclick = () => {
    isUnfolded = !isUnfolded;
    SIDES.forEach((side) => lines[side].forEach((line) => (line.isUnfolded = false)));
    byId("unfold").textContent = isUnfolded ? "Fold all" : "Unfold all";
    arrange();
  };
  view.onscroll = draw;
  addEventListener("resize", draw);
  arrange();
}
