"""Jobs in Python. Try: jobctl run primes --arg below=300000"""

from jobctl import Context, job


@job(isolation="reuse")
def count_primes(start: int, stop: int) -> int:
    """Counts the primes in a range"""
    return sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(max(start, 2), stop))


@job(cron="@hourly", timeout="5m")
def primes(ctx: Context, below: int = 100_000) -> int:
    """Splits the count over child runs"""
    parts = [{"start": n, "stop": min(n + 10_000, below)} for n in range(0, below, 10_000)]
    batch = ctx.client.batch(count_primes, parts)
    return sum(batch.results(progress=lambda done, total: ctx.progress(done / total)))


@primes.on_success
def report_primes(ctx: Context) -> None:
    """Runs after each success of primes"""
    print(f"run {ctx.parent.id} found {ctx.parent.result} primes")
