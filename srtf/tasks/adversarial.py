"""The adversarial step that tasks with a generator and a critic share."""

import functools

import keras
import numpy as np
import tensorflow as tf

from srtf.config.training import TrainConfig
from srtf.engine.task import MODEL, Batch, Learner, Task, Terms, Update
from srtf.losses.adversarial import ADVERSARIAL_LOSSES, gradient_penalty
from srtf.losses.pixel import PIXEL_LOSSES, l2_loss
from srtf.networks.critics import build_critic
from srtf.tasks.content import ContentLoss
from srtf.tasks.previews import pair_previews

CRITIC = "critic"


class AdversarialTask(Task):
    """Trains `generator` to map batch["input"] to batch["target"].

    The first --pretrain_fraction of the budget uses the pixel loss alone. After it the critic
    learns at every step, and the generator at every --critic_steps-th, from the same forward pass.
    No validation figure can rank such models, so the result is the latest one.
    """

    def __init__(
        self, config: TrainConfig, generator: keras.Model, size: int, conditional: bool
    ) -> None:
        """A `conditional` critic sees the input beside each size x size image that it scores."""
        options = self._options = config.adversarial
        self._generator, self._conditional = generator, conditional
        self._pixel_loss = PIXEL_LOSSES[config.loss.pixel_loss]
        channels = generator.output.shape[-1] + conditional * generator.input.shape[-1]
        self._critic = build_critic(config.critic, size, channels)
        self.learners = {
            MODEL: Learner(generator),
            CRITIC: Learner(self._critic, options.critic_rate),
        }
        uses_content = options.content_weight and options.pretrain_fraction < 1
        self._content = (
            ContentLoss(options.feature_network, options.feature_weights) if uses_content else None
        )
        self._uses_critic = options.adversarial_weight > 0 and options.pretrain_fraction < 1

        terms = functools.partial(self._terms, training=True)
        both = {MODEL: "g/loss", CRITIC: "d/loss"} if self._uses_critic else {MODEL: "g/loss"}
        self._pretrain = Update(functools.partial(terms, pixels_only=True), {MODEL: "g/loss"})
        self._critic_alone = Update(self._critic_terms_of_new_output, {CRITIC: "d/loss"})
        self._both = Update(terms, both)

    def update(self, step: int, progress: float) -> Update:
        if progress < self._options.pretrain_fraction:
            return self._pretrain
        waits = self._uses_critic and (step + 1) % self._options.critic_steps
        return self._critic_alone if waits else self._both

    def validate(self, batch: Batch) -> Terms:
        return self._terms(batch, training=False)

    def previews(self, train: Batch, val: Batch | None) -> dict[str, np.ndarray]:
        return pair_previews(self._generator, train, val)

    def _terms(self, batch: Batch, training: bool, pixels_only: bool = False) -> Terms:
        options, target = self._options, batch["target"]
        output = self._generator(batch["input"], training=training)
        terms = (
            self._critic_terms(batch, output, training)
            if self._uses_critic and not pixels_only
            else {}
        )
        terms["g/recon"] = self._pixel_loss(target, output)
        if self._content and not pixels_only:
            terms["g/content"] = self._content(target, output, batch["random"])
        weights = {
            "g/recon": options.pixel_weight,
            "g/content": options.content_weight,
            "g/adv": options.adversarial_weight,
        }
        loss = tf.add_n([weight * terms[name] for name, weight in weights.items() if name in terms])
        return terms | {"g/loss": loss, "acc/mse": l2_loss(target, output)}

    def _critic_terms_of_new_output(self, batch: Batch) -> Terms:
        return self._critic_terms(
            batch, self._generator(batch["input"], training=True), training=True
        )

    def _critic_terms(self, batch: Batch, output: tf.Tensor, training: bool) -> Terms:
        def score(images: tf.Tensor) -> tf.Tensor:
            seen = tf.concat([batch["input"], images], axis=-1) if self._conditional else images
            return self._critic(seen, training=training)

        real, fake, generator = ADVERSARIAL_LOSSES[self._options.gan_loss](
            score(batch["target"]), score(output)
        )
        terms, loss = {"d/real": real, "d/fake": fake}, real + fake
        if self._options.gradient_penalty:
            terms["d/penalty"] = gradient_penalty(score, batch["target"], output, batch["random"])
            loss += self._options.gradient_penalty * terms["d/penalty"]
        return terms | {"d/loss": loss, "g/adv": generator}
