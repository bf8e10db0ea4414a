"""Keeping up with a model's folder, which may be replaced while it is served."""

import hashlib
import logging
from pathlib import Path
from threading import Event, Thread

import torch

from gcnkit.errors import GcnkitError
from gcnkit.model.storage import manifest
from gcnkit.model.storage.folder import read_folder
from gcnkit.serving.answering import Answerer

log = logging.getLogger(__name__)

INTERVAL = 1.0  # Seconds between looks.


class WatchedModel:
    """`current` is always a whole model. The old one answers until the new one is ready."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        self._folder, self._device = folder, device
        self._stopped = Event()
        self._complaint = ""
        mark = self._read_mark()
        self.current = mark, Answerer(read_folder(folder, device))

    def __enter__(self) -> None:
        Thread(target=self._watch, daemon=True).start()

    def __exit__(self, *error: object) -> None:
        self._stopped.set()

    def refresh(self) -> None:
        mark = self._read_mark()
        if mark in ("", self.current[0]):
            return
        try:
            answerer = Answerer(read_folder(self._folder, self._device))
        except (GcnkitError, OSError, MemoryError) as error:  # A copy may be half done.
            if str(error) != self._complaint:
                log.info(f"The earlier model goes on answering. {error}")
            self._complaint = str(error)
            return
        if self._read_mark() == mark:  # Or else its files may be of two models.
            self.current = mark, answerer
            log.info(f"Took up the new model in {self._folder}.")

    def _watch(self) -> None:
        while not self._stopped.wait(INTERVAL):
            self.refresh()

    def _read_mark(self) -> str:
        """The manifest has a checksum of every other file."""
        try:
            return hashlib.sha256((self._folder / manifest.NAME).read_bytes()).hexdigest()[:16]
        except OSError:
            return ""
