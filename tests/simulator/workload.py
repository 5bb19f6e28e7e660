"""Random jobs whose right answers are known."""

from dataclasses import dataclass

from mapmill_common.proto import job_pb2 as pb
from tests.master.jobs import FUNCTION
from tests.simulator.worker import POISON, RECORD_BYTES


@dataclass
class Expected:
    job: pb.Job
    records: list
    """What passes through each stage."""
    is_ordered: bool
    is_poisoned: bool
    may_be_cancelled: bool = False

    @property
    def result(self):
        return [record for stage in self.job.result_stages for record in self.records[stage]]


def random_job(random, job_id):
    job = pb.Job(id=job_id, options=pb.Options(priority=random.choice([0, 0, 1])))
    records = []

    def add(its_records, **fields):
        # The description tells the simulated worker how long the tasks take.
        job.stages.add(description=random.choice(["0.002", "0.1", "0.4"]), **fields)
        records.append(its_records)
        return len(records) - 1

    def source():
        data = bytes(random.sample(range(POISON), random.choice([0, 2, 4, 5])))
        if is_poisoned and not records:
            data += bytes([POISON])
        file = pb.StoredFile(blob=pb.Blob(data=data), rows=len(data), bytes=len(data) * RECORD_BYTES)
        return add(list(data), stored=pb.StoredInput(files=[file], splits=random.randint(1, 4)))

    def shuffle(left, right=(), partitions=None):
        partitions = random.choice([0, 2, 3]) if partitions is None else partitions
        for index in (*left, *right):
            job.stages[index].to_shuffle.partitions = partitions
        operation = {"join": pb.Join(right_stages=right)} if right else {"sort": pb.Sort()}
        merged = [record for index in (*left, *right) for record in records[index]]
        return add(merged, shuffle=pb.ShuffleInput(stages=left, **operation))

    def restore(index):
        job.stages[index].to_store.SetInParent()
        return add(records[index], stored=pb.StoredInput(stages=[index]), steps=[pb.Step(map=FUNCTION)])

    is_poisoned = random.random() < 0.1
    shape = random.choice(["union", "shuffle", "shuffle", "chain", "join", "fork", "stored"])
    first = source()
    match shape:
        case "union":
            results = [first, source()]
        case "shuffle":
            results = [shuffle([first])]
        case "chain":
            results = [shuffle([shuffle([first])])]
        case "join":
            results = [shuffle([first], [source()])]
        case "fork":
            results = [shuffle([first], partitions=2), shuffle([first], partitions=2)]
        case "stored":
            results = [restore(first)]
    job.result_stages.extend(results)
    ending = random.choice(["store", "store", "limit", "parts"])
    for index in results:
        (job.stages[index].to_parts if ending == "parts" else job.stages[index].to_store).SetInParent()
    if ending == "parts":
        job.destination.folder = f"shared://{job_id}"
    elif ending == "limit":
        job.limit = random.randint(1, 6)
    return Expected(job, records, shape in ("union", "stored"), is_poisoned)
