"""The three ensembles of a method together, beside three calls of Captum's NoiseTunnel."""

import numpy as np
import torch
from captum.attr import InputXGradient, IntegratedGradients, NoiseTunnel
from harness import best_time, data_folder, print_machine

import regard

SAMPLES, NOISE, STEPS = 16, 0.2, 8

print_machine()
model = regard.load_model("timm/resnet18.a1_in1k")
photos = regard.open_images(data_folder("imagenet"))


def compare(base, method, count, **options):
    images = np.stack([photos.load(7 * i, model.spec).pixels for i in range(count)])
    inputs = model.normalize(torch.from_numpy(images)).requires_grad_()
    targets = model.module(inputs).argmax(dim=1).tolist()

    def ours():
        names = [f"{base}-{kind}" for kind in ("sg", "sq", "var")]
        regard.explain(model, images, names, samples=SAMPLES, sample_noise=NOISE, steps=STEPS)

    def theirs():
        tunnel = NoiseTunnel(method(model.module))
        for kind in ("smoothgrad", "smoothgrad_sq", "vargrad"):
            for image, target in zip(inputs, targets, strict=True):
                tunnel.attribute(image[None], kind, SAMPLES, 8, stdevs=NOISE, target=target, **options)

    regard_time, peer_time = best_time(ours, 2), best_time(theirs, 1)
    print(
        f"{base}, {count} images: regard {regard_time:.1f} s, Captum {peer_time:.1f} s: {peer_time / regard_time:.1f}x"
    )


compare("ixg", InputXGradient, 4)
compare("ig", IntegratedGradients, 1, n_steps=STEPS, internal_batch_size=8)
