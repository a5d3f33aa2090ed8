"""What each task takes and gives. Python, the command and the server are all built from this.

Nothing here imports PyTorch, so that `--help` is quick. The implementations are in `tasks/`.
"""

from ..errors import CrossheadError
from .answer import ANSWER, AnswerOptions
from .chat import CHAT, EXTRACT, ChatOptions, ExtractOptions
from .classify import CLASSIFY, ClassifyOptions
from .declaration import Declaration
from .embed import EMBED, EmbedOptions
from .fill import FILL, FillOptions
from .generation import GENERATE, SUMMARIZE, TRANSLATE, TranslateOptions
from .tag import TAG, TagOptions

BUILT_IN = CLASSIFY, TAG, ANSWER, FILL, TRANSLATE, SUMMARIZE, GENERATE, CHAT, EXTRACT, EMBED
TASKS = {task.name: task for task in BUILT_IN}
ANY_TASK_OPTION = (
    "Other options are the task's own, which help(crosshead.Translator) and so on list."
)


class TaskOptions(
    ClassifyOptions,
    TagOptions,
    AnswerOptions,
    FillOptions,
    TranslateOptions,
    ChatOptions,
    ExtractOptions,
    EmbedOptions,
):
    """The options of all tasks, for the signatures of functions that take any task."""


def register(task: Declaration) -> None:
    """Add a task from outside this package, before the command or the server starts."""
    TASKS[task.name] = task


def declaration_of(task: object) -> Declaration:
    """The task of this name."""
    if not isinstance(task, str) or task not in TASKS:
        raise CrossheadError(f"There is no task {task!r}. Choose from: {', '.join(TASKS)}.")
    return TASKS[task]
