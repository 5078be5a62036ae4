"""Whether a process that a journal names is still there."""

SLACK = 5  # seconds between its start and the record of it, and of drift in the clock


def is_alive(pid: int, started_at: float) -> bool:
    """The time tells it from a later process that was given the same id."""
    import psutil  # slow to load, and needed only after a roll was killed

    try:
        process = psutil.Process(pid)
        is_same = abs(process.create_time() - started_at) < SLACK
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
