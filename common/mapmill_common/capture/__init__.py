"""How a function takes its state from the script to an executor.

A **holder** is something that has variables: a module, a class, a function (its defaults and attributes) or a
closure's cell. A **binding** is one variable of a holder, with its value. A captured step is a pickle of
empty holders and of every binding that the function's code can reach. Loading it sets those bindings.

Each executor has one `Registry` for each job, in which a holder exists once. So all steps of a job agree on
what a class is, and `isinstance` holds between them, while each step brings its own values for the variables.

The script's own modules are imported on the executor first, and then get the script's bindings on top. The
import is there to make again what cannot be pickled, such as a lock. Libraries travel by name alone.
"""
