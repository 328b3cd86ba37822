import weakref

from fimdist.runtime.memory import reuse
from tests.runtime.waiting import wait_until


class Buffer:
    def __init__(self, size):
        self.size = size


def borrow(size):
    with reuse.reused(Buffer, size) as buffer:
        return weakref.ref(buffer)


def test_a_buffer_goes_to_the_next_task_that_wants_its_like():
    first = borrow(1)
    with reuse.reused(Buffer, 1) as one, reuse.reused(Buffer, 1) as other:
        assert one is first() is not other
    assert borrow(2)().size == 2


def test_a_buffer_goes_when_a_task_of_another_kind_starts():
    reuse.before_task(min)
    buffer = borrow(1)
    reuse.before_task(min)
    assert buffer()
    reuse.before_task(max)
    assert buffer() is None


def test_on_a_worker_a_buffer_that_nobody_wants_goes():
    buffer = borrow(1)
    reuse.release_later()
    assert buffer()
    wait_until(lambda: buffer() is None)
