"""Keeps the libraries' chatter out of commands that run a model."""

import logging
import os

from huggingface_hub.utils import enable_progress_bars
from transformers.utils.logging import disable_progress_bar

from hf_crf_ner.data.findings import logger


def quieten_libraries() -> None:
    disable_progress_bar()
    if not os.environ.get("HF_HUB_DISABLE_PROGRESS_BARS"):
        enable_progress_bars()  # downloads are long enough to deserve one
    if int(os.environ.get("LOCAL_RANK", 0)) > 0:
        logger.setLevel(logging.ERROR)
