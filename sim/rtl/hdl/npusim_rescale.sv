// (acc + bias) * multiplier / 2^shift, rounded, in four stages. The result saturates at 34 bits,
// from where no zero point brings it back into a 32-bit range.
module npusim_rescale (
    input logic clk,
    input logic advance,

    input  logic [63:0] acc,
    input  logic [39:0] bias,
    input  logic [31:0] multiplier,
    input  logic [ 5:0] shift,
    input  logic [ 1:0] rounding,
    output logic [33:0] result
);
  localparam logic [1:0] Double = 2'd0;
  localparam logic [1:0] Truncate = 2'd1;

  logic [63:0] s1_sum;
  logic [31:0] s1_multiplier;
  logic [63:0] s2_low, s2_high;
  logic [63:0] s3_upper;  // bits 95:32 of the product with its rounding term
  logic [31:0] s3_lower;
  logic [5:0] s1_shift, s2_shift, s3_shift;
  logic [1:0] s1_rounding, s2_rounding;
  logic s2_negative;

  // What makes a flooring shift round. Double rounding first rounds at bit 31, away from zero.
  logic [63:0] term;
  wire  [63:0] one = 64'd1 << s2_shift;
  always_comb begin
    if (s2_rounding == Truncate) begin
      term = s2_negative ? one - 64'd1 : 64'd0;
    end else if (s2_rounding == Double && s2_shift > 6'd31) begin
      term = s2_negative ? (one >> 1) - 64'h4000_0000 : (one >> 1) + 64'h4000_0000;
    end else begin
      term = one >> 1;
    end
  end
  wire [32:0] lower = {1'b0, s2_low[31:0]} + {1'b0, term[31:0]};
  wire [63:0] carried = {32'b0, s2_low[63:32]} + {32'b0, term[63:32]} + {63'b0, lower[32]};

  // The shift goes by a whole word, then by bits. Inverting a negative value before and after makes
  // it an arithmetic shift, and shows an overflow as a set bit.
  wire negative = s3_upper[63];
  wire [63:0] window = s3_shift[5] ? s3_upper : {s3_upper[31:0], s3_lower};
  wire [63:0] magnitude = (window ^ {64{negative}}) >> s3_shift[4:0];
  wire too_wide = !s3_shift[5] && s3_upper[63:32] != {32{negative}};
  wire saturate = too_wide || magnitude[63:33] != '0;

  always_ff @(posedge clk) begin
    if (advance) begin
      s1_sum <= acc + {{24{bias[39]}}, bias};
      s1_multiplier <= multiplier;
      s1_shift <= shift;
      s1_rounding <= rounding;

      s2_low <= {32'b0, s1_sum[31:0]} * {32'b0, s1_multiplier};
      s2_high <= $signed({{32{s1_sum[63]}}, s1_sum[63:32]}) * $signed({32'b0, s1_multiplier});
      s2_negative <= s1_sum[63];
      s2_shift <= s1_shift;
      s2_rounding <= s1_rounding;

      s3_upper <= s2_high + carried;
      s3_lower <= lower[31:0];
      s3_shift <= s2_shift;

      result <= {1'b0, saturate ? {33{1'b1}} : magnitude[32:0]} ^ {34{negative}};
    end
  end
endmodule
