"""plait.profiler. No test depends on how long anything takes."""

import gzip
import json
import os
import threading

import pytest

import plait
from plait import nn
from plait.profiler import ProfilerAction, profile, record_function, schedule, tensorboard_trace_handler

LARGE = 1 << 16
fused = pytest.mark.skipif(os.environ.get("PLAIT_FUSION") == "0", reason="nothing is deferred")


def counts(profiler):
    return {row.key: row.count for row in profiler.key_averages()}


def trace_of(profiler, folder, category):
    profiler.export_chrome_trace(folder / "trace.json")
    entries = json.loads((folder / "trace.json").read_text())["traceEvents"]
    return [entry for entry in entries if entry.get("cat", entry["ph"]) == category]


@pytest.mark.parametrize("size", [4, LARGE])
def test_each_call_is_one_event(size):
    x = plait.ones(size)
    with profile() as profiler:
        y = nn.functional.gelu(-x + 1) * 2
        y -= 1 / x
        y[0] = (y @ y).item() + y.size(0)
        plait.cat([y[1:], y])
    names = ["neg", "add", "gelu", "mul", "div", "sub_", "matmul", "item", "index_put_", "index", "cat"]
    assert [event.name for event in profiler.events()] == names


def test_events_nest_and_their_times_add_up():
    model = nn.Linear(128, 128)
    optimizer = plait.optim.SGD(model.parameters(), 0.1)
    with profile() as profiler, record_function("all"):
        with record_function("forward"):
            loss = model(plait.ones(128, 128)).tanh().sum()
        loss.backward()
        optimizer.step()
    events = {event.name: event for event in profiler.events()}
    assert [child.name for child in events["forward"].cpu_children] == ["ones", "linear", "tanh", "sum"]
    assert events["tanh_backward"].cpu_parent is events["backward"]
    assert events["SGD"].cpu_parent is events["all"]
    assert counts(profiler)["accumulate_grad"] == 2
    for event in profiler.events():
        within = sum(child.cpu_time_total for child in event.cpu_children)
        assert event.cpu_time_total == pytest.approx(event.self_cpu_time_total + within)
    assert profiler.key_averages().self_cpu_time_total == pytest.approx(events["all"].cpu_time_total)


@fused
def test_a_pass_is_charged_to_the_operations_in_it(tmp_path):
    x = plait.randn(LARGE) * 2
    with profile() as profiler:
        (x.exp() + 1).sum().item()
    (only,) = trace_of(profiler, tmp_path, "fused_pass")
    assert only["name"] == "pass: exp, add, sum"
    exp, add, total, _ = profiler.events()
    shares = [share["fraction"] * only["dur"] for share in only["args"]["Shares"]]
    slack = pytest.approx(0, abs=0.01 + only["dur"] * 1e-3)
    assert exp.self_cpu_time_total - exp.time_range.elapsed_us() - shares[0] == slack
    assert add.self_cpu_time_total - add.time_range.elapsed_us() - shares[1] == slack
    assert total.self_cpu_time_total - total.time_range.elapsed_us() + shares[0] + shares[1] == slack


@fused
def test_work_that_is_still_deferred_at_the_end_is_charged(tmp_path):
    x = plait.randn(LARGE)
    with profile(profile_memory=True) as profiler:
        y = x.exp() + 1
    assert [entry["name"] for entry in trace_of(profiler, tmp_path, "fused_pass")] == ["pass: exp, add"]
    assert [event.self_cpu_memory_usage for event in profiler.events()] == [0, y.nbytes]


@pytest.mark.parametrize("size", [4, LARGE])
def test_memory_is_charged_to_whoever_takes_or_frees_it(size, tmp_path):
    with profile(profile_memory=True) as profiler:
        x = plait.empty(size)
        with record_function("free"):
            del x
    assert [event.cpu_memory_usage for event in profiler.events()] == [4 * size, -4 * size]
    assert [entry["args"]["bytes"] for entry in trace_of(profiler, tmp_path, "C")] == [4 * size, 0]
    assert "Self CPU Mem" in profiler.key_averages().table(sort_by="self_cpu_memory_usage")


def test_groups_by_shapes_and_callers(tmp_path):
    a, b = plait.ones(200, 300), plait.ones(300)
    with profile(record_shapes=True, with_stack=True) as profiler:
        for x in a, a, b:
            x @ b
        b @ b
    by_shape = profiler.key_averages(group_by_input_shape=True)
    assert [(row.input_shapes, row.count) for row in by_shape] == [([[200, 300], [300]], 2), ([[300], [300]], 2)]
    assert "[200, 300], [300]" in by_shape.table()
    by_caller = profiler.key_averages(group_by_stack_n=2)
    assert [row.count for row in by_caller] == [3, 1]
    assert by_caller[0].stack[0].startswith(f"{__file__}(")
    assert by_caller[0].stack[1] in by_caller.table(max_src_column_width=None)
    assert by_shape.total_average().count == 4
    assert trace_of(profiler, tmp_path, "cpu_op")[0]["args"]["Input Dims"] == [[200, 300], [300]]
    profiler.export_stacks(tmp_path / "stacks")
    for line in (tmp_path / "stacks").read_text().splitlines():
        frames, time = line.split(" ")
        assert frames.endswith("test_groups_by_shapes_and_callers;matmul")
        assert int(time) > 0


def test_a_table_sorts_and_limits_its_rows():
    x = plait.ones(1)
    with profile() as profiler, record_function("outer"):
        x.exp(), x.sin(), x.sin(), x.sin(), x.exp()

    def names(**options):
        return [line.split()[0] for line in profiler.key_averages().table(**options).splitlines()[2:-2]]

    assert names() == names(row_limit=-1, sort_by="cuda_time_total") == ["outer", "exp", "sin"]
    assert names(sort_by="count", row_limit=2) == ["sin", "exp"]
    assert names(top_level_events_only=True) == ["outer"]
    assert profiler.events().table(header="top", time_unit="s").startswith("top\nName")
    for bad in {"sort_by": "size"}, {"time_unit": "h"}:
        with pytest.raises(ValueError, match="table:"):
            names(**bad)


def test_a_schedule_repeats_its_cycle():
    action = schedule(skip_first=2, wait=1, warmup=1, active=2, repeat=2)
    assert "".join(str(action(step).value) for step in range(12)) == "000123012300"
    action = schedule(skip_first=1, wait=2, warmup=0, active=1, skip_first_wait=1)
    assert "".join(str(action(step).value) for step in range(8)) == "03003003"


@pytest.mark.parametrize(("accumulates", "expected"), [(False, [2, 2, 1]), (True, [2, 4, 5])])
def test_each_cycle_is_handed_over(accumulates, expected):
    seen = []
    plan = schedule(wait=0, warmup=1, active=2)
    with profile(schedule=plan, on_trace_ready=lambda p: seen.append(counts(p)), acc_events=accumulates) as profiler:
        for _ in range(7):
            plait.ones(1)
            profiler.step()
        plait.ones(1)
    assert seen == [{"ProfilerStep*": count, "ones": count} for count in expected]
    assert {event.cpu_parent.name for event in profiler.events()[-1:]} == {"ProfilerStep#7"}
    assert (profiler.step_num, profiler.current_action) == (7, ProfilerAction.RECORD)


def test_a_handler_writes_a_file_for_each_cycle(tmp_path):
    name = 'a "näme"\n\\'
    with profile(on_trace_ready=tensorboard_trace_handler(tmp_path / "new", "w", use_gzip=True)), record_function(name):
        pass
    (file,) = (tmp_path / "new").glob("w.*.pt.trace.json.gz")
    assert [entry["name"] for entry in json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]] == [name]


def test_sees_all_threads():
    @record_function("work")
    def work():
        for _ in range(20):
            (plait.ones(LARGE) + 1).sum()

    threads = [threading.Thread(target=work) for _ in range(3)]
    with profile(profile_memory=True, with_stack=True) as profiler:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert counts(profiler) == {"work": 3, "ones": 60, "add": 60, "sum": 60}
    assert all(event.thread == event.cpu_parent.thread != 1 for event in profiler.events() if event.name != "work")


def test_labels_may_overlap_each_other_and_the_profile():
    first, second = record_function("first"), record_function("second")
    with profile() as profiler:
        first.__enter__(), second.__enter__(), first.__exit__()
        plait.ones(1)
    with profile() as later:
        second.__exit__()
    assert [event.cpu_parent and event.cpu_parent.name for event in profiler.events()] == [None, None, "second"]
    assert later.events() == []


def test_an_error_ends_its_event():
    with profile() as profiler:
        with pytest.raises(RuntimeError):
            plait.ones(2) + plait.ones(3)
        plait.zeros(1)
    assert profiler.events()[-1].cpu_parent is None


def test_workers_may_be_forked_while_it_records():
    loader = plait.utils.data.DataLoader(range(4), batch_size=2, num_workers=1)
    with profile(profile_memory=True) as profiler:
        assert [batch.sum().item() for batch in loader] == [1, 5]
    assert counts(profiler)["sum"] == 2


def test_the_older_spelling():
    with plait.autograd.profiler.profile(record_shapes=True) as profiler, plait.autograd.profiler.record_function("a"):
        plait.ones(1)
    assert [event.name for event in profiler.function_events] == ["a", "ones"]
    assert profiler.total_average().self_cpu_time_total == profiler.self_cpu_time_total
    assert str(profiler).startswith("Name")
    with plait.autograd.profiler.profile(enabled=False) as nothing:
        assert nothing is None


def test_misuse_is_an_error(tmp_path):
    with profile() as profiler:
        with pytest.raises(ValueError, match="another profile"), profile():
            pass
        with pytest.raises(ValueError, match="still recording"):
            profiler.events()
    with pytest.raises(FileNotFoundError):
        profiler.export_chrome_trace(tmp_path / "missing" / "trace.json")
    with pytest.raises(ValueError, match="not been started"):
        profile().key_averages()
    with pytest.raises(ValueError, match="active at least 1"):
        schedule(wait=0, warmup=0, active=0)
    with pytest.raises(ValueError, match="activities"):
        profile(activities=["cpu"])
    with pytest.raises(TypeError, match="ProfilerAction"):
        profile(schedule=lambda step: 2).start()
    profile().start()  # which is dropped at once
    with profile():
        pass
