"""Files as people save them, and text in a profile that looks like code."""

import json
import re
from html.parser import HTMLParser

import pytest

import synth
from benchmarks.fuzz import logs
from benchmarks.fuzz.samples import GPU, PTX, proxy_files, sample_profile
from synth.errors import FormatError, LogError
from synth.profile.file import load_profile, profile_text
from synth.proxy.synthesis import Settings
from synth.report.drawing import draw

_SOURCES = {
    "cu": "__global__ void gather(int *p, int n) {\n    p[threadIdx.x] = n;\n}\n",
    "cl": "kernel void gather(global int *p, int n) {\n    p[get_local_id(0)] = n;\n}\n",
    "ptx": PTX,
}
_LAUNCH = """source = "é k.{}"
kernel    =    "gather"
grid = 1
block = 32
args = [{{ type = "int32", count = 1024, save = "à b.bin" }}, 3]
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "déjà (1)").mkdir()
    return tmp_path / "déjà (1)"


def saved(path, text, comment, encoding="utf-8-sig"):
    text = f"{comment} café\n{text}".replace("    ", "\t").replace("\n", "\r\n")
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("suffix", ["cu", pytest.param("cl", marks=pytest.mark.opencl), "ptx"])
def test_a_launch_file_and_its_kernel(folder, suffix):
    saved(folder / f"é k.{suffix}", _SOURCES[suffix], "//")
    made = synth.profile_program(saved(folder / "a b.toml", _LAUNCH.format(suffix), "#"))
    line, index, value = ("sample.cu:9", 2048, 96) if suffix == "ptx" else (f"é k.{suffix}:3", 0, 3)
    assert line in made.profile.kernels[0].source_lines
    assert (folder / "à b.bin").read_bytes()[index] == value


def test_a_log_a_manifest_and_a_statistics_file(folder):
    made = logs.Cases(folder)
    stats = "collect_aggregate:\n  - 'my_hits = (.*)'\ncollect_abs:\n"
    plain = synth.estimate(made.proxy, made.write("a.log", made.log), stats=made.write("s", stats))
    made.write("mini/manifest.json", "\ufeff" + made.manifest_text.replace("\n", "\r\n"))
    log, stats = saved(folder / "a.log", made.log, ""), saved(folder / "s", stats, "#", "cp1252")
    assert synth.estimate(made.proxy, log, stats=stats) == plain
    assert plain.stats[0].value


@pytest.mark.parametrize("before", ["L2_total_cache_misses = ", "n_act=", "W16:", "blocks "])
def test_a_number_that_no_simulator_prints(folder, before):
    made = logs.Cases(folder)
    log = made.write("a.log", made.log.replace(before, before + "9" * 400, 1))
    with pytest.raises(LogError, match=r"a\.log is damaged"):
        synth.estimate(made.proxy, log)


_LOOKS_LIKE_CODE = (
    '\udce9*/ )"); MARK(); ??/\n\\\n#include <MARK>\n$(MARK) `MARK` $\\MARK{$ <mark x="'
)


def edited(folder, change):
    fields = json.loads(profile_text(sample_profile("gather")))
    change(fields, fields["kernels"][0])
    (folder / "p.json").write_text(json.dumps(fields))
    return load_profile(folder / "p.json")


@pytest.fixture
def odd_profile(folder):
    def change(top, kernel):
        top.update(dict.fromkeys(("program", "compiler", "device"), _LOOKS_LIKE_CODE))
        top["arguments"] = [_LOOKS_LIKE_CODE]
        kernel["source_lines"] = [_LOOKS_LIKE_CODE] * len(kernel["source_lines"])
        kernel["mix"][_LOOKS_LIKE_CODE] = 1
        kernel["ptx"].insert(-2, '.pragma ")MARK("; /* )"); MARK(); */ // )"); MARK();')
        kernel["ptx"].insert(0, '.file 1 "MARK()"')

    return edited(folder, change)


def test_a_profiles_text_is_only_a_plain_word_in_its_proxy(odd_profile):
    files = proxy_files(odd_profile, Settings())
    for name in files.keys() - {"manifest.json", "profile.json"}:
        for word in re.findall(r"\S*MARK\S*", files[name]):
            assert re.fullmatch(r'`?[\w.+-]+`?[,:]?|"?[\w.+-]+', word), (name, word)


def test_a_profiles_text_stays_text_in_its_page_and_drawing(odd_profile, folder):
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(
        synth.write_report(odd_profile, folder / "a.html", gpu=GPU, listing=True).read_text()
    )
    assert "h1" in tags and not tags & {"mark", "script"}
    draw(synth.show(odd_profile), folder / "a.dot")
    assert "MARK" not in re.sub(r'"(\\.|[^"\\])*"', "", (folder / "a.dot").read_text())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("gather", 'k)");MARK('),
        ("gather", "k.MARK"),
        ("gather", "k??/"),
        ("ret;", 'ret; )"); MARK(); asm(R"('),
        ("ret;", "ret.MARK;"),
        ("ret;", "mov.b32 %MARK, 0; ret;"),
    ],
)
def test_ptx_and_names_that_are_not_ptx_are_refused(folder, old, new):
    def change(_, kernel):
        kernel["name"] = kernel["name"].replace(old, new)
        kernel["ptx"] = [each.replace(old, new) for each in kernel["ptx"]]

    with pytest.raises(FormatError, match="is damaged"):
        edited(folder, change)


def test_showing_a_proxys_folder_builds_and_runs_nothing(folder):
    for name, text in proxy_files(sample_profile("gather"), Settings()).items():
        (folder / name).write_text("#error built" if name.startswith("proxy") else text)
    assert "Latency" in synth.write_report(folder, gpu=GPU).read_text().title()


def test_a_table_that_would_overrun_the_proxys_host_is_refused(folder):
    def change(_, kernel):
        table = kernel["strata"][0]["samples"][0]["tables"][0]
        table.update(element_bytes=1, size=table["size"] // 4)
        table["stretches"][0]["columns"][0]["pointers"] = True

    with pytest.raises(FormatError, match="too narrow for pointers"):
        edited(folder, change)
