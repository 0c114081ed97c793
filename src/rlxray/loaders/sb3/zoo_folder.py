"""What lies beside an SB3 zip: the zoo's settings, the normaliser and the training logs."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rlxray._internal.archives import open_archive, read_member
from rlxray._internal.errors import InputError, blaming
from rlxray.envs.make import id_in_name
from rlxray.envs.spec import EnvSpec
from rlxray.loaders.sb3.zip_file import ZipContents, training_began
from rlxray.loaders.sb3.zip_names import HUB_LOGS, is_final
from rlxray.runs.importers.sb3_evaluations import is_evaluations
from rlxray.runs.importers.sb3_monitor import is_monitor, read_monitor
from rlxray.runs.settings_files import read_settings

_STEPS = re.compile(r"(\d+)_steps$")


@dataclass(frozen=True)
class ZooFolder:
    path: Path

    @cached_property
    def settings_folder(self) -> Path:
        """The zoo keeps settings in a subfolder named for the environment; the Hub, at the top."""
        folder = self.path.parent
        named = (self.path.stem, folder.resolve().name.rpartition("_")[0])
        options = [folder / name for name in named if name]
        if self.path.stem == "best_model" or self.path.stem.endswith("_steps"):
            inside = [found.parent for found in folder.glob("*/args.yml")]
            options += inside if len(inside) == 1 else []
        return next((option for option in options if (option / "args.yml").is_file()), folder)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        return read_settings(self.settings_folder / "args.yml")

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_settings(self.settings_folder / "config.yml")

    @cached_property
    def logs(self) -> dict[str, bytes]:
        def wanted(name: str) -> bool:
            return is_monitor(name) or is_evaluations(name) or name == "results.json"

        folder = self.path.parent
        with blaming(f"Cannot read the logs in {folder}", "Check their permissions."):
            logs = {
                p.name: p.read_bytes() for p in folder.iterdir() if wanted(p.name) and p.is_file()
            }
        if (folder / HUB_LOGS).is_file():
            with open_archive(folder / HUB_LOGS, HUB_LOGS) as archive:
                logs |= {
                    Path(n).name: read_member(archive, n) for n in archive.namelist() if wanted(n)
                }
        return logs

    def env_spec(self) -> EnvSpec:
        arguments = self.arguments
        options = (
            read_settings(self.settings_folder / "env_kwargs.yml")
            or arguments.get("env_kwargs")
            or self.config.get("env_kwargs")
        )
        env_id = str(arguments["env"]) if arguments.get("env") else self._guessed_env()
        return EnvSpec.from_zoo(env_id, self.config | {"env_kwargs": options})

    def normaliser(self, saved: ZipContents) -> Path | None:
        """The one that is this agent's. Applying another's would ruin it, so doubt is an error."""
        stem = self.path.stem
        folders = dict.fromkeys([self.settings_folder, self.path.parent / stem, self.path.parent])
        found = [
            file
            for folder in folders
            for file in sorted(folder.glob("*.[pP][kK][lL]"))
            if _is_normaliser(file)
        ]

        def owner(file: Path) -> str:
            """rl_model_vecnormalize_500_steps.pkl belongs to rl_model_500_steps.zip."""
            return re.sub(
                r"(?i)(vec_?)?norm(ali[sz]e[rd]?|ali[sz]ation)?|stats|env|[\W_]", "", file.stem
            )

        if saved.used_vec_normalize is False and not self.config.get("normalize"):
            found = [
                file
                for file in found
                if owner(file) == owner(self.path) or file.parent != self.path.parent
            ]
        zips = {owner(other): other for other in self.path.parent.glob("*.zip")}
        named = [file for file in found if owner(file) == owner(self.path)]
        own_folder = [file for file in found if file.parent != self.path.parent]
        likely = named or own_folder or [file for file in found if owner(file) not in zips]
        # Checkpoints and the best model of one training share its last normaliser well enough.
        finals = [z for z in zips.values() if is_final(z)]
        if len(likely) == 1 and (named or own_folder or len(finals) < 2):
            return likely[0]
        owners = {file: zips.get(owner(file)) for file in found}
        stepped = {file: int(m[1]) for file in found if (m := _STEPS.search(file.stem))}
        nearest = sorted(stepped, key=lambda file: abs(stepped[file] - saved.steps))
        for file in [] if named or own_folder else nearest:
            # A checkpoint's normaliser, if its zip shows that it is of the same training.
            if saved.began and (its_zip := owners[file]) and training_began(its_zip) == saved.began:
                return file
        if doubtful := likely or nearest or (found if saved.used_vec_normalize else []):
            raise InputError(
                f"It is unclear which normaliser, if any, belongs to {self.path.name}: "
                f"{', '.join(file.name for file in doubtful[:8])}. Pass its own with "
                "--normalizer FILE, or --normalizer none if it was trained without one."
            )
        return None

    def _guessed_env(self) -> str | None:
        if named := id_in_name(self.path.stem):
            return named
        monitor = next((name for name in self.logs if is_monitor(name)), None)
        logged = monitor and read_monitor(self.logs[monitor], monitor).env_id
        return logged or id_in_name(self.path.parent.resolve().name) or self._env_on_model_card()

    def _env_on_model_card(self) -> str | None:
        card = self.path.with_name("README.md")
        text = card.read_bytes()[:20_000].decode(errors="replace") if card.is_file() else ""
        named = re.search(r"^\s*dataset:\s+name: (\S+)", text, re.MULTILINE)
        return named[1] if named else None


def _is_normaliser(file: Path) -> bool:
    if "normali" in file.name.lower():
        return True
    with blaming(f"Cannot read {file}", "Check its permissions."), file.open("rb") as pickled:
        return b"VecNormalize" in pickled.read(200)
