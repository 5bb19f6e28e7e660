"""The executor's half of capturing a function. `mapmill_common.capture` says how the whole works.

| What a function can see | Its owner here | Set up | Ended |
|---|---|---|---|
| Captured values | `stages`, `snapshot` | once for a job | put back before each task |
| Own modules and classes | `modules`, `jobs` | once for a job | with the job |
| The interpreter's settings | `turns`, `process` | before each task | before the next task |
"""
