// Layers, losses and optimizers. Parameters have PyTorch's names and layouts.
#pragma once

#include "plait/nn/activations.h"
#include "plait/nn/checkpoints.h"
#include "plait/nn/containers.h"
#include "plait/nn/functions.h"
#include "plait/nn/init.h"
#include "plait/nn/layers.h"
#include "plait/nn/loss_modules.h"
#include "plait/nn/losses.h"
#include "plait/nn/module.h"
#include "plait/nn/optimizers.h"
#include "plait/nn/recurrent.h"
#include "plait/nn/sampling.h"
#include "plait/nn/transformer.h"
