# The reference links nothing of npusim's, so that it cannot share a mistake with the model.
npusim_library(reference)
