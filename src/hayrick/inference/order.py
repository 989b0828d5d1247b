"""Order requests so that a server's prefix cache does most of the work."""

import random
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class PrefixQueue(Generic[T]):
    """Of the items that share a prefix, one goes first and the rest follow it to the same replica.

    Followers come before new prefixes, so the cache holds no more prefixes than there are slots.
    A slot with no follower to send opens a new prefix instead of waiting.
    """

    def __init__(self) -> None:
        self._unopened: deque[deque[T]] = deque()
        self._cached: defaultdict[int, deque[T]] = defaultdict(deque)
        self._retired: set[int] = set()
        self._closed = False
        self._changed = threading.Condition()

    def add(self, items: Iterable[tuple[Hashable | None, T]]) -> None:
        """Queue items with their prefixes. None is shared with nothing."""
        groups: defaultdict[Hashable, deque[T]] = defaultdict(deque)
        for prefix, item in items:
            groups[object() if prefix is None else prefix].append(item)
        with self._changed:
            self._unopened.extend(groups.values())
            self._changed.notify_all()

    def take(self, replica: int) -> tuple[T, deque[T]] | None:
        """The next item, and its followers to `release` afterwards. None once there is no more."""
        with self._changed:
            while not self._closed and replica not in self._retired:
                if self._cached[replica]:
                    return self._cached[replica].popleft(), deque()
                if self._unopened:
                    group = self._unopened.popleft()
                    return group.popleft(), group
                self._changed.wait()
            return None

    def release(self, followers: deque[T], replica: int) -> None:
        if followers:
            with self._changed:
                if replica in self._retired:
                    self._unopened.appendleft(followers)
                else:
                    self._cached[replica].extend(followers)
                self._changed.notify_all()

    def postpone(self, followers: deque[T]) -> None:
        """Put the followers of an item that failed behind all the rest."""
        if followers:
            with self._changed:
                self._unopened.append(followers)
                self._changed.notify_all()

    def shuffle(self, size: Callable[[T], int]) -> None:
        """Put the prefixes in a random order, but for the smallest item's, which goes first."""
        with self._changed:
            groups = [group for group in (*self._unopened, *self._cached.values()) if group]
            random.shuffle(groups)
            if groups:
                first = min(range(len(groups)), key=lambda place: size(groups[place][0]))
                groups.insert(0, groups.pop(first))
            self._unopened = deque(groups)
            self._cached.clear()
            self._changed.notify_all()

    def retire(self, replica: int) -> int:
        """Hand a replica's items to the others, and give the number of retired replicas."""
        with self._changed:
            self._retired.add(replica)
            self.release(self._cached.pop(replica, deque()), replica)
            self._changed.notify_all()
            return len(self._retired)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
