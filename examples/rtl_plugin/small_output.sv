// An output unit of one's own: one lane and no pipeline, so one value takes three cycles. It keeps
// the ports and protocol of docs/rtl.md, and nothing else of npusim's unit.
module small_output #(
    // Set it to see what npusim says about a unit that rounds ties the wrong way.
    parameter bit TIES_DOWN = 0
) (
    input logic clk,
    input logic rst_n,

    input  logic               in_valid,
    output logic               in_ready,
    input  logic signed [63:0] in_acc,
    input  logic signed [39:0] in_bias,
    input  logic        [31:0] in_multiplier,
    input  logic        [ 5:0] in_shift,
    input  logic        [ 1:0] in_rounding,
    input  logic signed [16:0] in_zero_point,
    input  logic signed [31:0] in_min,
    input  logic signed [31:0] in_max,
    input  logic        [ 1:0] in_lookup,
    input  logic               in_signed,
    input  logic        [ 1:0] in_size,

    input  logic        table_valid,
    output logic        table_ready,
    input  logic [ 8:0] table_address,
    input  logic [31:0] table_data,

    output logic        out_valid,
    input  logic        out_ready,
    output logic [31:0] out_value
);
  typedef logic signed [96:0] wide_t;

  logic [31:0] entries[512];
  logic [31:0] clamped;

  function automatic wide_t rescaled();
    wide_t product = (wide_t'(in_acc) + wide_t'(in_bias)) * wide_t'(in_multiplier);
    wide_t unit = wide_t'(1) << in_shift;
    wide_t half = TIES_DOWN ? (unit - 1) >>> 1 : unit >>> 1;
    if (in_rounding == 1) return (product + (product < 0 ? unit - 1 : 0)) >>> in_shift;
    if (in_rounding == 0 && in_shift > 31) half += product < 0 ? -(1 << 30) : 1 << 30;
    return (product + half) >>> in_shift;
  endfunction

  function automatic logic [31:0] clamp(wide_t value);
    wide_t raised = value < wide_t'(in_min) ? wide_t'(in_min) : value;
    return raised > wide_t'(in_max) ? in_max : 32'(raised);
  endfunction

  function automatic logic [31:0] activated();
    logic [9:0] first_byte = 10'({clamped[7] ^ in_signed, clamped[6:0]}) << in_size;
    logic [31:0] pair = entries[{clamped[15]^in_signed, clamped[14:7]}];
    int rise = int'(shortint'(pair[31:16])) * int'(clamped[6:0]);
    shortint interpolated = shortint'(pair[15:0]) + shortint'((rise + 64) >>> 7);
    if (in_lookup == 1) return entries[9'(first_byte[9:2])] >> 8 * first_byte[1:0];
    return in_lookup == 2 ? 32'(interpolated) : clamped;
  endfunction

  // The beat is taken only when the work is done, so it needs no registers.
  assign table_ready = !in_ready;
  always_ff @(posedge clk) begin
    if (table_valid && table_ready) entries[table_address] <= table_data;
    if (!rst_n) begin
      in_ready  <= 1'b0;
      out_valid <= 1'b0;
    end else if (out_valid) begin
      out_valid <= !out_ready;
    end else if (in_ready) begin
      in_ready  <= 1'b0;
      out_valid <= 1'b1;
      out_value <= activated() & ~('1 << (8 << in_size));
    end else if (in_valid) begin
      in_ready <= 1'b1;
      clamped  <= clamp(rescaled() + wide_t'(in_zero_point));
    end
  end
endmodule
