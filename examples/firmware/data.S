// The compiled model, ten images, and the scores that LiteRT's reference kernels give them.
#define NPY_HEADER_BYTES 128

  .section .model, "a"
  .balign 16
  .global model_file, images, expected_scores
  .type model_file, %object
model_file:
  .incbin MODEL
  .size model_file, . - model_file

images:
  .irp digit, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9
  .incbin "samples/digit\digit\().npy", NPY_HEADER_BYTES
  .endr
expected_scores:
  .irp digit, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9
  .incbin "samples/scores\digit\().npy", NPY_HEADER_BYTES
  .endr
