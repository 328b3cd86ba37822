"""The process that `run_apart` starts."""

import pickle
import signal
import sys

peer, stopwatch, limit, reply = pickle.load(sys.stdin.buffer)
call = peer()


def limited_call():
    signal.setitimer(signal.ITIMER_REAL, limit)  # With no handler, the alarm ends the process.
    answer = call()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return answer


reply.write_bytes(pickle.dumps(stopwatch.laps(limited_call)))
