"""Installs the peers, and finds and builds the contenders."""

import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent.parent

CONDA_PACKAGES = ["libuv", "libev", "libevent", "asio", "libboost-devel", "openssl"]
DEBIAN_PACKAGES = ["libuv1-dev", "libev-dev", "libevent-dev", "libasio-dev", "libboost-context-dev"]
DEBIAN_PACKAGES += ["libssl-dev"]
TOOLS = {"cmake": "cmake", "c++": "g++", "strace": "strace", "node": "nodejs", "wrk": "wrk"}


class Failure(Exception):
    """Something that the benchmark needs went wrong."""


@dataclass(frozen=True)
class Contender:
    name: str
    command: tuple[str, ...]
    target: str | None


def capture(*command: str | Path) -> str:
    """Runs a command, and shows its output only if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def find_contenders(layer: str, directory: Path) -> list[Contender]:
    found = []
    for source in sorted((BENCH / layer).iterdir()):
        if source.suffix == ".mjs":
            found.append(Contender(source.stem, ("node", str(source)), None))
        elif source.suffix in (".c", ".cpp"):
            for link in ("", ".shared") if source.stem.startswith("libloop") else ("",):
                name = source.stem + link
                target = f"{layer}.{name}".replace("/", ".")
                found.append(Contender(name, (str(directory / target),), target))
    return found


def debian_version(package: str) -> str:
    """The installed version of a package, or an empty string."""
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Version}", package]
    answer = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    status, _, version = answer.partition(" ")
    return version if status == "installed" else ""


def install_from_debian(packages: list[str]) -> None:
    if not packages:
        return
    if not shutil.which("apt-get"):
        raise Failure(f"install what Debian calls {', '.join(packages)}")
    if missing := [package for package in packages if not debian_version(package)]:
        progress(f"installing {' '.join(missing)}")
        apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
        capture(*apt, "update")
        capture(*apt, "install", "--yes", *missing)


def peers_prefix(directory: Path) -> Path:
    return Path(os.environ.get("LOOP_BENCH_PEERS", directory / "peers")).resolve()


def conda_versions(prefix: Path) -> dict[str, str]:
    records = (path.name.rsplit("-", 2) for path in prefix.glob("conda-meta/*.json"))
    return {name: version for name, version, _ in records if name in CONDA_PACKAGES}


def install_peers(prefix: Path) -> None:
    if len(conda_versions(prefix)) == len(CONDA_PACKAGES):
        return
    if shutil.which("micromamba"):
        progress(f"installing the peers in {prefix}")
        action = "install" if (prefix / "conda-meta").exists() else "create"
        capture("micromamba", action, "-y", "-p", prefix, "-c", "conda-forge", *CONDA_PACKAGES)
    else:
        install_from_debian(DEBIAN_PACKAGES)


def configure(directory: Path) -> None:
    prefix = peers_prefix(directory)
    install_from_debian([package for tool, package in TOOLS.items() if not shutil.which(tool)])
    install_peers(prefix)
    settings = ["-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_PREFIX_PATH={prefix}"]
    if shutil.which("ninja") and not (directory / "CMakeCache.txt").exists():
        settings.append("-GNinja")
    capture("cmake", "-S", BENCH, "-B", directory, *settings)


def may_define(contender: Contender, workload: str, directory: Path) -> bool:
    """Whether the contender's sources define the workload.

    A script, or a program with a `main` of its own, may do so: it is asked when it runs.
    """
    if not contender.target:
        return True
    listing = directory / f"{contender.target}.sources"
    if not listing.exists():
        raise Failure(f"{contender.target} is not built: run without --no-build first")
    text = "".join(Path(source).read_text() for source in listing.read_text().splitlines())
    defined = re.findall(r"BENCH_WORKLOAD\((\w+)\)", text)
    return not defined or workload in defined


def build(contenders: set[Contender], directory: Path) -> None:
    if targets := sorted(each.target for each in contenders if each.target):
        progress(f"building {' '.join(targets)}")
        capture("cmake", "--build", directory, f"-j{os.cpu_count()}", "--target", *targets)


def describe_setup(directory: Path) -> str:
    """The hardware, and the versions of everything measured, as a Markdown list."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = conda_versions(peers_prefix(directory)) or {
        package: debian_version(package) for package in DEBIAN_PACKAGES
    }
    versions["Node"] = capture("node", "--version").strip().removeprefix("v")
    return (
        f"- Machine: {model[1] if model else platform.machine()}, {os.cpu_count()} processors, "
        f"Linux {platform.release().split('-')[0]}, {' '.join(platform.libc_ver())}\n"
        f"- Compiler: {capture(os.environ.get('CC', 'cc'), '--version').splitlines()[0]}\n"
        f"- Peers: {', '.join(f'{name} {versions[name]}' for name in sorted(versions))}"
    )
