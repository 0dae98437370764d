// The MAC array for one micro-block: PIXELS x CHANNELS accumulators, each fed by eight 9 x 9-bit
// multipliers. A beat of 8-bit inputs takes one cycle. One of 16-bit inputs takes two: the low
// byte, then the rest.
module npusim_mac #(
    parameter int PIXELS   = 2,
    parameter int CHANNELS = 8
) (
    input logic clk,
    input logic rst_n,

    input  logic                    in_valid,
    output logic                    in_ready,
    input  logic [ PIXELS*8*17-1:0] in_ifm,
    input  logic [CHANNELS*8*9-1:0] in_weights,
    input  logic                    in_ifm16,
    input  logic                    in_acc40,
    input  logic                    in_last,

    output logic                          out_valid,
    input  logic                          out_ready,
    output logic [PIXELS*CHANNELS*40-1:0] out_acc
);
  // The whole pipeline waits for a result that is not taken.
  logic advance;
  assign advance = !out_valid || out_ready;

  // Stage 1 holds the operands.
  logic s1_valid, s1_ifm16, s1_acc40, s1_last, s1_high;
  logic [PIXELS*8*17-1:0] s1_ifm;
  logic [CHANNELS*8*9-1:0] s1_weights;
  logic needs_high_pass;
  assign needs_high_pass = s1_valid && s1_ifm16 && !s1_high;
  assign in_ready = advance && !needs_high_pass;

  always_ff @(posedge clk) begin
    if (!rst_n) begin
      s1_valid <= 1'b0;
    end else if (in_ready) begin
      s1_valid <= in_valid;
      s1_ifm <= in_ifm;
      s1_weights <= in_weights;
      s1_ifm16 <= in_ifm16;
      s1_acc40 <= in_acc40;
      s1_last <= in_last;
      s1_high <= 1'b0;
    end else if (advance) begin
      s1_high <= 1'b1;
    end
  end

  // Nine bits of each operand, extended to a width that a simulator multiplies natively.
  wire signed [31:0] value[PIXELS*8];
  wire signed [31:0] weight[CHANNELS*8];
  for (genvar i = 0; i < PIXELS * 8; i++) begin : g_value
    wire [16:0] whole = s1_ifm[i*17+:17];
    wire [ 8:0] part = s1_high ? whole[16:8] : {whole[8] && !s1_ifm16, whole[7:0]};
    assign value[i] = {{23{part[8]}}, part};
  end
  for (genvar i = 0; i < CHANNELS * 8; i++) begin : g_weight
    assign weight[i] = {{23{s1_weights[i*9+8]}}, s1_weights[i*9+:9]};
  end

  // Stage 2 holds the dot products, and stage 3 the sums.
  logic s2_valid, s2_acc40, s2_last, s2_high;
  always_ff @(posedge clk) begin
    if (!rst_n) begin
      s2_valid  <= 1'b0;
      out_valid <= 1'b0;
    end else if (advance) begin
      s2_valid  <= s1_valid;
      s2_acc40  <= s1_acc40;
      s2_last   <= s1_last && !needs_high_pass;
      s2_high   <= s1_high;
      out_valid <= s2_valid && s2_last;
    end
  end

  for (genvar i = 0; i < PIXELS * CHANNELS; i++) begin : g_cell
    localparam int V = i / CHANNELS * 8;
    localparam int W = i % CHANNELS * 8;
    logic signed [20:0] dot;
    logic [39:0] acc;
    wire [39:0] term = s2_high ? {{11{dot[20]}}, dot, 8'b0} : {{19{dot[20]}}, dot};
    wire [39:0] sum = acc + term;

    always_ff @(posedge clk) begin
      if (advance) begin
        dot <= 21'(value[V+0] * weight[W+0] + value[V+1] * weight[W+1] +
                   value[V+2] * weight[W+2] + value[V+3] * weight[W+3] +
                   value[V+4] * weight[W+4] + value[V+5] * weight[W+5] +
                   value[V+6] * weight[W+6] + value[V+7] * weight[W+7]);
      end
      if (!rst_n) begin
        acc <= '0;
      end else if (advance && s2_valid) begin
        acc <= s2_last ? '0 : sum;
        if (s2_last) out_acc[i*40+:40] <= s2_acc40 ? sum : {{8{sum[31]}}, sum[31:0]};
      end
    end
  end

  npusim_handshake #(CHANNELS * 8 * 9 + PIXELS * 8 * 17 + 3) in_check (
      .clk,
      .rst_n,
      .valid  (in_valid),
      .ready  (in_ready),
      .payload({in_last, in_acc40, in_ifm16, in_ifm, in_weights})
  );
  npusim_handshake #(PIXELS * CHANNELS * 40) out_check (
      .clk,
      .rst_n,
      .valid  (out_valid),
      .ready  (out_ready),
      .payload(out_acc)
  );
endmodule
