"""How the engine divides its work on each kind of device."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DeviceProfile:
    graphs: bool
    """Whether shapes are padded to a few sizes, so that steps can be replayed as CUDA graphs."""
    encoder_tokens: int
    """Encoded at a time."""
    most_prompts: int
    most_rows: int
    """Decoded together: prompts times beams."""
    most_tokens: int
    """Prompts times the longest one's length. It keeps short prompts out of a batch of long ones."""
    memory_share: float
    """Of the memory that the weights leave, how much a batch may take."""
    folded_queries: int
    """Up to this many queries a prompt (heads times beams), cross-attention is always folded: reading the
    encoder's states takes longer than the arithmetic that folding adds."""
    steps_per_check: int
    """How often the host asks which prompts are finished. On a GPU it must wait for the answer."""
    drop_share: float
    """Finished prompts leave the batch once they are this share of it, which repays the copying."""
    fewest_prompts: int = 1
    """A batch is not made smaller than this, since its steps would get no faster."""
    first_visible_steps: int = 32
    """A graph reads the cache of this many steps, or of twice as many, and so on."""

    def padded(self, size: int) -> int:
        """The next of 1 to 8, 10, 12, 14, 16, 20, 24 and so on: at most a quarter more."""
        return size + -size % _spacing(size) if self.graphs else size

    def unpadded(self, size: int) -> int:
        """The largest size up to this one that needs no padding."""
        return size - size % _spacing(size) if self.graphs else size

    def padded_length(self, tokens: int) -> int:
        """A multiple of 8 as well, which the fastest matrix kernels need."""
        return 8 * self.padded(-(-tokens // 8)) if self.graphs else tokens

    def visible_steps(self, step: int, most: int) -> int:
        """How many steps of the cache the `step`-th step reads."""
        return min(most, max(self.first_visible_steps, _power_of_two(step))) if self.graphs else step

    def after_dropping(self, prompts: int, unfinished: int) -> int:
        """How many of its prompts a batch keeps."""
        kept = max(self.fewest_prompts, _power_of_two(unfinished) if self.graphs else unfinished)
        return kept if prompts - kept >= prompts * self.drop_share else prompts


PROFILES = {
    "cpu": DeviceProfile(
        graphs=False,
        encoder_tokens=1280,
        most_prompts=64,
        most_rows=320,
        most_tokens=2**18,
        memory_share=1 / 4,
        folded_queries=0,
        steps_per_check=1,
        drop_share=1 / 16,
    ),
    "cuda": DeviceProfile(
        graphs=True,
        encoder_tokens=32768,
        most_prompts=1024,
        most_rows=4096,
        most_tokens=2**18,
        memory_share=1 / 2,
        folded_queries=128,
        steps_per_check=4,
        drop_share=1 / 2,
        fewest_prompts=32,
    ),
}


def _spacing(size: int) -> int:
    return 1 << max(0, size.bit_length() - 3)


def _power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length()
