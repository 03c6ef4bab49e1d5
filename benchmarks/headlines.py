"""`python -m benchmarks.headlines` writes the README's figures from the manual's tables."""

import textwrap

from benchmarks.pages import read_table, write_section

STUDY, INFERENCE, SPEED = (
    f"docs/{n}.md" for n in ("choosing-an-estimator", "inference", "performance")
)


def risk():
    def volatility(table, estimator, market):
        row = next(row for row in read_table(STUDY, table) if row["Estimator"] == estimator)
        return [f"{figure}%" for figure in row[market].split(" / ")]

    (long, short), (plain_long, plain_short) = (
        volatility("daily", name, "2012-2024") for name in ("ensemble", "ledoit_wolf")
    )
    return (
        "**Risk.** On daily returns of S&P 500 stocks from 2012 to 2024, `ensemble` has an annual "
        f"volatility of {long} long-only, against Ledoit-Wolf's {plain_long}. With short sales it "
        f"is {short} against {plain_short}. Its constants were chosen on data up to 2014. On ETFs "
        "of stocks, bonds and gold DCC-NL is less risky, and on weekly or monthly returns simpler "
        f"estimators tie with it: [the comparison]({STUDY})."
    )


def false_alarms():
    def span(test):
        row = next(row for row in read_table(INFERENCE, "tests") if test in row["Test"])
        rates = [float(cell.partition("%")[0]) for cell in list(row.values())[1:]]
        return f"{min(rates):.0f}% to {max(rates):.0f}%"

    found = next(row for row in read_table(INFERENCE, "markets") if "1,260" in row["Data"])
    return (
        "**The verdict.** Between estimators that are equally good by construction, our 5% test "
        f"finds a difference {span('default)')} of the time on the S&P 500, and the usual HAC test "
        f"{span('HAC')}. Under a window of 1,260 days it finds 1/N worse than an optimized "
        f"portfolio in {found['1/N found worse'].split()[0]} of studies: "
        f"[the placebo]({INFERENCE})."
    )


def speed():
    def ratio(work):
        rows = read_table(SPEED, "peers")
        return next(row["Ratio"] for row in rows if work in row["Work (rows × assets)"])

    return (
        f"**Speed.** On 252 days of 450 stocks, a Ledoit-Wolf rebalance is "
        f"{ratio('walk-forward, 252 × 450')} as fast as PyPortfolioOpt's, and MRCD "
        f"{ratio('MRCD, 252 × 450')} as fast as R's rrcov. At 40 stocks the rebalance is "
        f"{ratio('walk-forward, 104 × 40')} as fast: [the benchmarks]({SPEED})."
    )


def headlines():
    options = {"initial_indent": "- ", "subsequent_indent": "  ", "break_on_hyphens": False}
    return "\n".join(textwrap.fill(part(), 100, **options) for part in (risk, false_alarms, speed))


if __name__ == "__main__":
    write_section("README.md", "headlines", headlines())
