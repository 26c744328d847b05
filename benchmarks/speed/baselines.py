"""Times fitting and predicting one fold on one thread, for the built-in models and each peer library."""

from collections.abc import Iterator

from harness import BenchmarkContext, Timing, time_model

from tastegraph import api

SVD_PARAMS = {"rank": 16, "penalty": 0.3, "max_rounds": 10}
ITERATION_COUNTS = (8, 12, 16, 20, 30, 60, 120)


def iter_rows(context: BenchmarkContext) -> Iterator[list[str]]:
    """Yields the table's header, then a row for each model and dataset."""
    yield ["workload", "tastegraph", "peers", "times faster than the fastest"]
    datasets = {"filtered": context.filtered, "unfiltered": context.unfiltered}
    for label, data in datasets.items():
        for name in ("pearson", "cosine"):
            peers = {
                peer: context.time_peer(f"prepare_{peer.lower()}_knn", data, similarity=name)
                for peer in ("Cornac", "LensKit", "Surprise")
            }
            yield _format_row(f"`{name}`, {label}", time_model(api.method(name), data), peers)

    peers = {
        peer: context.time_peer(f"prepare_{peer.lower()}_svd", context.unfiltered, **SVD_PARAMS)
        for peer in ("cmfrec", "LensKit")
    }
    svd = api.method("svd", tune=None, tolerance=0, **SVD_PARAMS)
    yield _format_row("`svd`, rank 16, 10 rounds, unfiltered", time_model(svd, context.unfiltered), peers)

    for label, data in datasets.items():
        myfm = context.time_peer("prepare_default_model", data, peer="myfm_plain")
        assert myfm is not None
        for iteration_count in ITERATION_COUNTS:
            model_timing = time_model(api.method("factor_machine", rank=0, sweeps=iteration_count), data)
            if model_timing.rmse <= myfm.rmse:
                break
        yield _format_row(
            f"myFM's RMSE, {label}: `factor_machine`, rank 0, {iteration_count} sweeps",
            model_timing,
            {"myFM": myfm},
        )


def _format_row(label: str, model_timing: Timing, peers: dict[str, Timing | None]) -> list[str]:
    fastest = min(timing.seconds for timing in peers.values() if timing)
    peer_summary = "; ".join(f"{name} {timing or 'needs over 12 GB'}" for name, timing in peers.items())
    return [label, str(model_timing), peer_summary, f"{fastest / model_timing.seconds:.1f}"]
