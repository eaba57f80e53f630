// What the device, the link and the host do over modelled time. Drag to pan; the wheel with Ctrl, or a pinch, zooms.
if (!data.timeline) {
  byId("timeline-section").hidden = true;
} else {
  const LABELS = 52, TOP = 22, LANE = 32, BAR = 24;
  // At first, a run with more spans than this shows only its start.
  const FIRST_SPANS = 240;
  const LANES = ["device", "link", "host"];
  const canvas = byId("timeline"), tip = byId("tip");
  const { recorded, total } = data.timeline;
  const spans = data.timeline.spans
    .filter(([side, activity]) => side === "device" || activity !== "wait")
    .map(([side, activity, start, end, key]) => {
      const isTransfer = activity === "transfer";
      // The link has a row for each direction.
      const top = TOP + LANE * LANES.indexOf(isTransfer ? "link" : side) + (isTransfer && side === "device" ? BAR / 2 + 1 : 0);
      const tone = isTransfer ? "link" : activity === "wait" || activity === "collective" ? "wait" : side;
      return { side, activity, start, end, key, top, height: isTransfer ? BAR / 2 - 1 : BAR, tone };
    })
    // Work is drawn last, so that a sliver of it shows between long waits.
    .sort((a, b) => (b.tone === "wait") - (a.tone === "wait"));
  const whole = Math.max(recorded, 1);
  let from = 0, width = data.timeline.spans[FIRST_SPANS]?.[2] || whole, drag = null;

  const scale = () => (canvas.clientWidth - LABELS) / width;
  const x = (time) => LABELS + (time - from) * scale();
  const timeAt = (offset) => from + (offset - LABELS) / scale();

  function draw() {
    const style = getComputedStyle(canvas), pen = canvas.getContext("2d");
    const colour = Object.fromEntries([...LANES, "wait", "rule", "quiet", "panel"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const [right, bottom, pixels] = [canvas.clientWidth, canvas.clientHeight, scale()];
    [canvas.width, canvas.height] = [right * devicePixelRatio, bottom * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    const power = 10 ** Math.floor(Math.log10(width / 8));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= width / 8);
    for (let tick = Math.ceil(from / step); tick * step < from + width; tick++) {
      pen.fillStyle = colour.rule;
      pen.fillRect(x(tick * step), 2, 1, bottom);
      pen.fillStyle = colour.quiet;
      pen.fillText(tick ? duration(tick * step) : "0", x(tick * step) + 4, 12);
    }
    for (const span of spans) {
      if (span.end < from || span.start > from + width) continue;
      const left = LABELS + Math.max(span.start - from, 0) * pixels, end = Math.min(LABELS + (span.end - from) * pixels, right);
      pen.globalAlpha = choice.key === null || span.key === null || span.key === choice.key ? 1 : 0.3;
      pen.fillStyle = colour[span.tone];
      pen.fillRect(left, span.top, Math.max(end - left - (end - left > 4 ? 1 : 0), 1.5), span.height);
    }
    pen.globalAlpha = 1;
    pen.fillStyle = colour.quiet;
    LANES.forEach((name, at) => pen.fillText(name, 0, TOP + at * LANE + 16));
  }

  function show(start, length) {
    width = Math.min(Math.max(length, 1), whole);
    from = Math.min(Math.max(start, 0), whole - width);
    draw();
  }

  const zoom = (factor, centre = from + width / 2) => show(centre - (centre - from) * factor, width * factor);

  function spanAt({ offsetX, offsetY }) {
    const [early, late] = [timeAt(offsetX - 1.5), timeAt(offsetX + 1.5)];
    return spans.findLast((span) => offsetY >= span.top && offsetY <= span.top + span.height && span.start <= late && span.end >= early);
  }

  function describe({ side, activity, start, end, key }) {
    const { name, place, types } = data.keys[key] ?? {};
    const what = {
      compute: `the ${side} computes`,
      call: "a host function runs",
      collective: "waiting for other replicas",
      transfer: `${name}\n${types} to the ${side}`,
      wait: `the ${side} waits for ${name}\n${place}`,
    };
    return `${duration(end - start)}: ${what[activity]}`;
  }

  canvas.onpointerdown = (event) => {
    drag = { x: event.clientX, from, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const span = drag ? null : spanAt(event);
    tip.hidden = !span;
    if (span) {
      tip.textContent = describe(span);
      tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
      tip.style.top = `${event.clientY + 16}px`;
    } else if (drag && (drag.hasMoved ||= Math.abs(event.clientX - drag.x) > 3)) {
      show(drag.from - (event.clientX - drag.x) / scale(), width);
    }
  };
  canvas.onpointerup = (event) => {
    const key = drag?.hasMoved ? null : spanAt(event)?.key ?? null;
    drag = null;
    if (key !== null) choose(key, data.keys[key].to);
  };
  canvas.onpointerleave = canvas.onpointercancel = () => ([tip.hidden, drag] = [true, null]);
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(Math.max(-60, Math.min(event.deltaY, 60)) / 100), timeAt(event.offsetX));
  }, { passive: false });
  byId("zoom-in").onclick = () => zoom(0.5, from);
  byId("zoom-out").onclick = () => zoom(2, from);
  byId("zoom-all").onclick = () => show(0, whole);
  const extent = recorded < total ? `The first ${duration(recorded)} of ${duration(total)}` : duration(total);
  byId("extent").textContent = `${extent} of modelled time. Drag to pan, Ctrl and wheel to zoom.`;
  choice.listeners.push(draw);
  new ResizeObserver(draw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
}
