// One job's attempts, as bars in a row for each worker. A dashed line leads from a lost or failed attempt to its retry.

import { byName, duration, html, note, show, span, stageColour, svg } from "./elements.js";

const LABELS = 170, AXIS = 20, LANE = 16, THIN_LANE = 6, GAP = 6;
const TICK_SECONDS = [0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 21600, 86400];
const COLOURS = { lost: "bad", failed: "warn", stopped: "stopped" };

// A row has up to one lane for each slot. Short tasks are handed out and reported several at once, so those overlap.
function arrange(attempts, workers) {
  const rows = new Map();
  for (const attempt of attempts) {
    if (!rows.has(attempt.worker_id)) {
      const { lost_at: lostAt, slots = 4 } = workers.find(({ id }) => id === attempt.worker_id) ?? {};
      rows.set(attempt.worker_id, { name: attempt.worker_name, lostAt, slots, laneEnds: [], bars: [] });
    }
    const { slots, laneEnds, bars } = rows.get(attempt.worker_id);
    const free = laneEnds.findIndex((end) => end <= attempt.start + 0.001);
    const lane = free >= 0 ? free : laneEnds.length < slots ? laneEnds.length : laneEnds.indexOf(Math.min(...laneEnds));
    laneEnds[lane] = attempt.end;
    bars.push({ ...attempt, lane });
  }
  let top = AXIS;
  const sorted = [...rows.values()].sort((a, b) => byName(a, b));
  for (const row of sorted) {
    const step = row.laneEnds.length > 2 ? THIN_LANE : LANE;
    Object.assign(row, { top, height: row.laneEnds.length * step + GAP });
    for (const bar of row.bars) Object.assign(bar, { y: top + GAP / 2 + bar.lane * step, height: step - 1 });
    top += row.height;
  }
  return { rows: sorted, height: top };
}

function linkRetries(bars) {
  const broken = new Map();
  for (const bar of [...bars].sort((a, b) => a.start - b.start)) {
    const task = `${bar.stage}/${bar.task}`;
    if (broken.get(task)?.end <= bar.start + 0.001) {
      bar.retries = broken.get(task);
      broken.delete(task);
    }
    if (bar.outcome === "lost" || bar.outcome === "failed") broken.set(task, bar);
  }
}

function drawBar(bar, x) {
  const kinds = ["attempt", COLOURS[bar.outcome] ?? stageColour(bar.stage)];
  if (bar.outcome === "running") kinds.push("unfinished");
  if (bar.retries) kinds.push("retry");
  const what = `Stage ${bar.stage}, task ${bar.task}${bar.retries ? ", retry" : bar.is_backup ? ", backup" : ""}`;
  const box = { x: x(bar.start), y: bar.y, width: Math.max(2, x(bar.end) - x(bar.start) - 1), height: bar.height };
  const title = svg("title", {}, `${what}: ${bar.outcome}, ${duration(bar.end - bar.start)}`);
  return svg("rect", { class: kinds.join(" "), rx: 2, ...box }, title);
}

function drawHandover(bar, x) {
  const [from, to] = [bar.retries, bar].map(({ y, height }) => y + height / 2);
  const [left, right] = [x(bar.retries.end), x(bar.start)];
  return svg("path", { class: "handover", d: `M${left} ${from}C${left + 14} ${from} ${right - 14} ${to} ${right} ${to}` });
}

function drawRow(row, x, end, width) {
  const lost = row.lostAt && row.lostAt <= end;
  const y = row.top + row.height / 2 + 4;
  const name = row.name.length > 22 ? `${row.name.slice(0, 10)}…${row.name.slice(-11)}` : row.name;
  const parts = [
    svg("line", { x1: 0, x2: width, y1: row.top, y2: row.top }),
    svg("text", { class: lost ? "bad" : "", x: 0, y }, name, svg("title", {}, row.name)),
  ];
  if (lost) {
    const left = x(row.lostAt);
    parts.push(svg("rect", { class: "bad gone", x: left, y: row.top, width: width - left, height: row.height }));
    parts.push(svg("text", { class: "bad", x: left + 16, y }, "worker lost"));
  }
  return svg("g", {}, parts);
}

export function showTimeline(state) {
  const attempts = state.attempts.map((a) => ({ ...a, start: a.started_at, end: a.ended_at ?? state.now }));
  attempts.sort((a, b) => a.start - b.start);
  const started = state.stages.reduce((sum, stage) => sum + stage.attempts, 0);
  show("timeline-note", attempts.length && attempts.length < started ? `the latest ${attempts.length} of ${started}` : "");
  if (!attempts.length) {
    show("legend");
    return show("timeline", note(started ? "This job's attempts are no longer kept." : "No attempts yet."));
  }
  const width = document.getElementById("timeline").clientWidth;
  const start = attempts[0].start;
  const end = Math.max(start + 0.01, ...attempts.map((attempt) => attempt.end));
  const x = (time) => Math.round(LABELS + (Math.max(0, time - start) / (end - start)) * (width - LABELS - 4));
  const { rows, height } = arrange(attempts, state.workers);
  const bars = rows.flatMap((row) => row.bars);
  linkRetries(bars);

  const ticks = [];
  const step = TICK_SECONDS.find((seconds) => x(start + seconds) - LABELS >= 100) ?? end - start;
  for (let n = 0; x(start + n * step) < width - 40; n++) {
    const at = x(start + n * step);
    ticks.push(svg("line", { x1: at, x2: at, y1: 4, y2: height }));
    ticks.push(svg("text", { class: "dim", x: at + 4, y: 13 }, n ? duration(n * step) : new Date(start * 1000).toLocaleTimeString()));
  }
  show("timeline", svg("svg", { width, height, role: "img", "aria-label": "Attempts by worker over time" },
    ticks,
    rows.map((row) => drawRow(row, x, end, width)),
    bars.map((bar) => drawBar(bar, x)),
    bars.filter((bar) => bar.retries).map((bar) => drawHandover(bar, x))));

  const key = (kind, text) => html("span", {}, span(`swatch ${kind}`), text);
  show("legend", state.stages.slice(0, 6).map((_, index) => key(stageColour(index), `stage ${index}`)),
    key("bad", "lost with its worker"), key("warn", "failed"), key("retry", "retry"), key("stopped", "stopped"));
}
