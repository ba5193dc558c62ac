import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from unittest.mock import patch
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import distributed
import numpy as np
import psutil
import pytest
import SimpleITK as sitk

from itk_transforms.cli.main import main
from itk_transforms.points.mapping import Mapping
from itk_transforms.workflows.batch import case, summary
from itk_transforms.workflows.batch.case import Outcome
from itk_transforms.workflows.batch.manifest import read_manifest
from itk_transforms.workflows.cluster import connect, local_cluster
from tests.files.scheduler import two_workers

HEADER = "name,fixed,moving,fixed_points,moving_points"
POINTS = np.random.default_rng(0).uniform(6, 34, (25, 3))


@pytest.fixture(autouse=True)
def own_environment():
    with patch.dict(os.environ):  # Dask sets the workers' thread limits here too
        yield


def save_points(path, points):
    np.savetxt(path, points, delimiter=",", header="l,p,s", comments="")


def cohort(folder, count):
    """Case n is shifted by n / 4 mm."""
    blob = sitk.GaussianSource(sitk.sitkFloat32, [40] * 3, [8] * 3, [20] * 3)
    sitk.WriteImage(blob, folder / "head.nrrd")
    save_points(folder / "fixed.csv", POINTS)
    noise = np.random.default_rng(1).normal(0, 0.1, POINTS.shape)
    for n in range(count):
        save_points(folder / f"s{n}.csv", POINTS + noise + n / 4)
    rows = [f"s{n},head.nrrd,head.nrrd,fixed.csv,s{n}.csv" for n in range(count)]
    (folder / "cohort.csv").write_text("\n".join([HEADER, *rows, ""]))
    return ["batch", str(folder / "cohort.csv"), "-o", str(folder / "out"), "--no-report"]


def gpwarp(arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


def table(folder):
    with (folder / "out" / "summary.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def stamps(folder):
    return {p.parent.name: p.stat().st_mtime_ns for p in folder.glob(f"out/s*/{case.RECORD}")}


def assert_whole(folder):
    for result in folder.glob("out/s*/"):
        names = json.loads((result / case.RECORD).read_text())["files"]
        assert {path.name for path in result.iterdir()} == {case.RECORD, *names}
        shift = Mapping.load(result / "mapping.json")(POINTS) - POINTS
        assert np.allclose(shift.mean(), int(result.name[1:]) / 4, atol=0.1)


@pytest.mark.slow
def test_bad_cases_come_first_and_only_what_changed_is_done_again(tmp_path, capsys):
    command = [*cohort(tmp_path, 6), "--workers", "1"]
    (tmp_path / "s1.csv").write_text("l,p,s\n1,2,three\n")
    (tmp_path / "s2.csv").unlink()
    save_points(tmp_path / "s4.csv", POINTS + 1 + np.outer(np.arange(25) == 3, [0, 0, 4]))
    assert gpwarp(command) == 1
    assert "2 failed; the first is s1" in capsys.readouterr().err
    rows = table(tmp_path)
    assert [row["status"] for row in rows] == ["failed"] * 2 + ["doubtful"] + ["ok"] * 3
    assert "three" in rows[0]["why"] and "s2.csv" in rows[1]["why"]
    assert (rows[2]["name"], rows[2]["rejected"]) == ("s4", "1")
    assert_whole(tmp_path)

    before = stamps(tmp_path)
    for n in (1, 2, 4):
        save_points(tmp_path / f"s{n}.csv", POINTS + n / 4)
    (tmp_path / "out" / "s3" / "transform.h5").unlink()
    (tmp_path / "out" / "s4" / "notes.txt").write_text("mine")
    assert gpwarp(command) == 0
    assert {name for name, at in stamps(tmp_path).items() if at == before.get(name)} == {"s0", "s5"}
    assert (tmp_path / "out" / "s4" / "notes.txt").read_text() == "mine"
    assert "Already done: 2" in capsys.readouterr().out


def test_a_new_setting_redoes_a_case(tmp_path):
    command = cohort(tmp_path, 1)
    assert gpwarp(command) == gpwarp([*command, "--format", "mha"]) == 0
    assert [path.name for path in tmp_path.glob("out/*/warped.*")] == ["warped.mha"]


def test_a_strangers_folder_is_left(tmp_path):
    (tmp_path / "out" / "s0").mkdir(parents=True)
    (tmp_path / "out" / "s0" / "mapping.json").write_text("mine")
    assert gpwarp(cohort(tmp_path, 1)) == 1
    assert "not a result of gpwarp batch" in table(tmp_path)[0]["why"]
    assert (tmp_path / "out" / "s0" / "mapping.json").read_text() == "mine"


@pytest.mark.slow
def test_killed_outright_it_leaves_whole_cases_and_resumes(tmp_path):
    command = cohort(tmp_path, 8)
    script = "from itk_transforms.cli.main import main; main()"
    with subprocess.Popen([sys.executable, "-c", script, *command], start_new_session=True) as run:
        while run.poll() is None and not (stamps(tmp_path) and any(tmp_path.glob("out/.gpwarp-*"))):
            time.sleep(0.005)
        os.killpg(run.pid, signal.SIGKILL)
    before = stamps(tmp_path)
    assert 0 < len(before) < 8
    assert_whole(tmp_path)
    assert gpwarp([*command, "--workers", "1"]) == 0
    assert len(stamps(tmp_path)) == 8
    assert before.items() <= stamps(tmp_path).items()
    assert not any(tmp_path.glob("out/.gpwarp-*"))


@pytest.mark.slow
def test_a_scheduler_that_loses_a_worker_finishes_every_case(tmp_path, monkeypatch):
    command = cohort(tmp_path, 6)
    with two_workers() as (address, kill_one):
        monkeypatch.setattr(
            "itk_transforms.cli.batch.progress_bar", lambda _: nullcontext(kill_one)
        )
        assert gpwarp([*command, "--scheduler", address]) == 0
    assert [row["status"] for row in table(tmp_path)] == ["ok"] * 6
    assert_whole(tmp_path)


def test_a_mistyped_scheduler_is_named(tmp_path, capsys):
    assert gpwarp([*cohort(tmp_path, 1), "--scheduler", "tcp://127.0.0.1:port"]) == 1
    assert "tcp://host:port" in capsys.readouterr().err


def test_the_local_cluster_listens_on_loopback_only():
    with local_cluster(workers=1, threads=1):
        processes = [psutil.Process(), *psutil.Process().children()]
        sockets = [socket for process in processes for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


def test_the_order_of_the_summary():
    usual = {"pairs": 20, "median_error": 1.0, "worst_error": 2.0, "unit": "mm"}
    outcomes = {
        "fine": Outcome(**usual),
        "rejected": Outcome(**usual, rejected=["apex"]),
        "pixels": Outcome(**usual | {"median_error": 9.0, "unit": "px"}),
        "inexact": Outcome(**usual | {"median_error": 3.0}),
        "folded": Outcome(**usual, folding=0.01, serious=["The warp folds."], rejected=["apex"]),
        "failed": Outcome(error="no such file"),
    }
    names = [row[0] for row in summary.table(outcomes)[1:]]
    assert names == ["failed", "folded", "inexact", "rejected", "fine", "pixels"]


@pytest.mark.parametrize(
    "text",
    [
        "name,fixed,moving,fixed_points\na,t.nii,scans/a.nii.gz,t.csv\n",
        "\ufeffStudy 4;;\r\n\r\n Name ;FIXED;Moving;Fixed points;Age\r\n"
        ";;;\r\na;t.nii;scans\\a.nii.gz;t.csv;61,5\r\n",
        'fixed\tmoving\tfixed-points\n# a note\n"t.nii"\tscans/a.nii.gz\tt.csv',
    ],
)
def test_a_manifest_as_people_save_it(tmp_path, text):
    (tmp_path / "m.csv").write_bytes(text.encode())
    files = {"fixed": "t.nii", "moving": "scans/a.nii.gz", "fixed_points": "t.csv"}
    assert read_manifest(tmp_path / "m.csv") == {"a": {k: tmp_path / v for k, v in files.items()}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", "expected columns"),
        (HEADER, "no cases"),
        (f"{HEADER}\nA,f,m\na,f,m", "two cases"),
        (f"{HEADER}\n../a,f,m", "cannot name a folder"),
        (f"{HEADER}\nsummary.html,f,m", "cannot name a folder"),
        (f"{HEADER}\na,f,m,p,q,r", "line 2 has more cells"),
    ],
)
def test_a_manifest_that_cannot_be_followed(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_manifest(tmp_path / "m.csv")


def test_a_no_break_space_in_a_name_is_a_space(tmp_path):
    (tmp_path / "m.csv").write_text("name,fixed,moving\ncase\xa01,f,m\n", "utf-8")
    assert list(read_manifest(tmp_path / "m.csv")) == ["case 1"]


def test_a_file_in_a_manifest_may_start_with_a_tilde(tmp_path):
    (tmp_path / "m.csv").write_text("name,fixed,moving\na,~old scan.nii,m\n")
    assert read_manifest(tmp_path / "m.csv")["a"]["fixed"] == tmp_path / "~old scan.nii"


def test_a_manifests_column_that_is_not_followed_is_named(tmp_path):
    (tmp_path / "m.csv").write_text("name,fixed,moving,Fixed landmarks,age\na,f,m,p,61\n")
    with pytest.warns(UserWarning, match=r"columns fixed_landmarks\.$"):
        read_manifest(tmp_path / "m.csv")


def test_the_local_cluster_serves_nobody_without_its_key():
    with local_cluster(1, 1) as cluster, connect(cluster) as client:
        assert client.submit(abs, -1).result() == 1
        with pytest.raises((OSError, RuntimeError)):
            distributed.Client(cluster.scheduler_address.replace("tls:", "tcp:"), timeout=1)
        with pytest.raises(HTTPError, match="404"):
            address = (
                f"http://127.0.0.1:{cluster.scheduler.http_server.port}/info/main/workers.html"
            )
            build_opener(ProxyHandler({})).open(address)


@pytest.mark.parametrize("how", ["another row", "copied over"])
def test_a_namesake_of_the_same_size_and_date_is_another_input(tmp_path, how):
    command = cohort(tmp_path, 1)
    for subject, value in ("sub1", 1), ("sub2", 2):
        (tmp_path / subject).mkdir()
        sitk.WriteImage(sitk.Image([40] * 3, sitk.sitkUInt8) + value, tmp_path / subject / "t1.nii")
        os.utime(tmp_path / subject / "t1.nii", (1.7e9, 1.7e9))
    manifest = f"{HEADER}\ns0,head.nrrd,sub1/t1.nii,fixed.csv,s0.csv"
    (tmp_path / "cohort.csv").write_text(manifest)
    assert gpwarp(command) == 0
    if how == "another row":
        (tmp_path / "cohort.csv").write_text(manifest.replace("sub1", "sub2"))
    else:
        shutil.copy2(tmp_path / "sub2/t1.nii", tmp_path / "sub1/t1.nii")
    assert gpwarp(command) == 0
    assert sitk.ReadImage(tmp_path / "out/s0/warped.nii")[20, 20, 20] == 2


def test_serious_findings_come_first_and_are_doubtful(tmp_path, capsys):
    command = cohort(tmp_path, 2)
    sitk.WriteImage(sitk.Image([40] * 3, sitk.sitkFloat32), tmp_path / "head.nrrd")
    clicks = np.loadtxt(tmp_path / "s0.csv", delimiter=",", skiprows=1)
    save_points(tmp_path / "s1.csv", clicks * [-1, 1, 1] + [40, 0, 0])
    assert gpwarp([*command, "--workers", "1", "--no-check"]) == 0
    first, second = table(tmp_path)
    assert (first["name"], first["status"], second["status"]) == ("s1", "doubtful", "ok")
    assert "mirror" in first["why"].split(";")[0]
    assert "mirror" in capsys.readouterr().out.splitlines()[0]


def test_a_refinement_that_finds_nothing_is_doubtful(tmp_path):
    command = cohort(tmp_path, 1)
    sitk.WriteImage(sitk.Image([40] * 3, sitk.sitkFloat32), tmp_path / "head.nrrd")
    assert gpwarp([*command, "--refine"]) == 0
    assert table(tmp_path)[0]["status"] == "doubtful"


def test_a_manifest_may_ask_for_a_transforms_inverse(tmp_path):
    (tmp_path / "cases.csv").write_text('name,fixed,moving,initial\na,f.nii,m.nii,"[t.h5,1]"\n')
    assert read_manifest(tmp_path / "cases.csv")["a"]["initial"] == f"[{tmp_path / 't.h5'},1]"
