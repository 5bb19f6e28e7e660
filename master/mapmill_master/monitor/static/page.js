import { badge, byName, count, duration, html, meter, note, show, size, span, stageColour, table } from "./elements.js";
import { showTimeline } from "./timeline.js";

const REFRESH_MS = 1000, PATIENCE_MS = 5000;

function showTotals({ totals, store }) {
  const tile = (name, value, detail, kind = "") =>
    html("div", {}, html("dt", {}, name), html("dd", {}, span(kind, value), html("small", {}, detail)));
  show("totals",
    tile("Workers", count(totals.workers), totals.workers_lost ? `${count(totals.workers_lost)} lost` : "", totals.workers ? "" : "bad"),
    tile("Busy slots", count(totals.busy_slots), `of ${count(totals.slots)}`),
    tile("Tasks queued", count(totals.queued), ""),
    tile("Tasks done", count(totals.done), ""),
    tile("Retries", count(totals.retried), totals.failed ? `${count(totals.failed)} failures` : ""),
    store ? tile("Store", size(store.free), "free", store.free < store.size / 10 ? "bad" : "") : null);
}

function showJobs({ jobs, selected, now }) {
  const link = (job) =>
    html("a", { href: `#${job.id}`, ...(job.id === selected && { "aria-current": "true" }) },
      html("span", { class: "name", title: job.name }, job.name || job.id),
      span("dim", duration((job.ended_at || now) - job.submitted_at)),
      badge(job.state));
  show("jobs", jobs.length ? jobs.map(link) : note("No jobs yet."));
}

function stageRow(stage, index) {
  const amount = (records, bytes) => (stage.done ? span("", count(records), span("dim", ` · ${size(bytes)}`)) : "–");
  const troubles = [
    stage.lost_attempts ? span("badge bad", `${count(stage.lost_attempts)} lost`) : null,
    stage.failed_attempts ? span("badge warn", `${count(stage.failed_attempts)} failed`) : null,
    stage.bytes_spilled ? span("badge dim", `${size(stage.bytes_spilled)} spilled`) : null,
  ];
  const colour = stageColour(index);
  return [
    span("steps", span("", span(`swatch ${colour}`), `${index}`), span("", stage.description, troubles)),
    span("", meter(colour, stage.tasks, stage.done, stage.running), stage.tasks ? `${count(stage.done)} / ${count(stage.tasks)}` : "–"),
    amount(stage.records_read, stage.bytes_read),
    amount(stage.records_written, stage.bytes_written),
    stage.done ? `${duration(stage.task_seconds / stage.done)} / ${duration(stage.slowest_task_seconds)}` : "–",
  ];
}

function showStages(job, { stages }) {
  show("job-title", job ? html("bdi", {}, job.name || job.id) : "");
  if (!job) return show("stages", note("A job's stages appear here as soon as it is submitted."));
  const command = (verb) => html("code", {}, `mapmill ${verb} ${job.id}`);
  show("stages",
    table(["Stage", "Tasks", "Read", "Written", "Mean / slowest"], stages.map(stageRow)),
    job.waiting_for ? html("p", { class: "warn" }, `Waiting: ${job.waiting_for}`) : null,
    note(job.state === "failed" ? "For the cause: " : "For counters and errors: ", command("status")));
}

function showWorkers({ workers, now }) {
  const row = (worker) => {
    const name = html("span", { class: "name", title: worker.name }, worker.name);
    if (worker.lost_at) return [name, badge("lost"), "", "", "", span("dim", `lost ${duration(Math.ceil(now - worker.lost_at))} ago`), "", ""];
    const budget = worker.slots * worker.memory_bytes;
    return [
      name,
      badge(worker.health),
      span("", meter("busy", worker.slots, worker.busy_slots), `${worker.busy_slots} / ${worker.slots}`),
      span("", meter("busy", worker.slots, worker.cpu_cores), `${worker.cpu_cores.toFixed(2)} cores`),
      span("", meter("busy", budget, worker.resident_bytes), size(worker.resident_bytes), span("dim", ` / ${size(budget)}`)),
      `${worker.heartbeat_age_seconds.toFixed(1)} s ago`,
      count(worker.tasks_done),
      span(worker.tasks_failed ? "warn" : "", count(worker.tasks_failed)),
    ];
  };
  const listed = [...workers.filter((worker) => !worker.lost_at).sort(byName), ...workers.filter((worker) => worker.lost_at)];
  const headings = ["Worker", "Health", "Busy slots", "CPU", "Memory / budget", "Heartbeat", "Done", "Failed"];
  show("workers", workers.length ? table(headings, listed.map(row)) : note("None. Start one with ", html("code", {}, "mapmill worker"), "."));
}

function showLink(live) {
  document.querySelector("main").classList.toggle("stale", !live);
  document.getElementById("link").className = `badge ${live ? "good" : "bad"}`;
  show("link", live ? "live" : "the master does not answer");
}

async function refresh() {
  const wanted = location.hash;
  let state;
  try {
    const query = new URLSearchParams({ job: wanted.slice(1) });
    state = await (await fetch(`state.json?${query}`, { signal: AbortSignal.timeout(PATIENCE_MS) })).json();
  } catch {
    return showLink(false);
  }
  if (wanted !== location.hash) return;
  const job = state.jobs.find(({ id }) => id === state.selected);
  showLink(true);
  showTotals(state);
  showJobs(state);
  showStages(job, state);
  showTimeline(state);
  showWorkers(state);
}

addEventListener("hashchange", refresh);
do {
  if (!document.hidden) await refresh();
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
} while (true);
