// Asserts the rule of every channel: what was offered stays, unchanged, until it is taken.
// The assertions are immediate ones, which every simulator knows.
module npusim_handshake #(
    parameter int WIDTH = 1
) (
    input logic             clk,
    input logic             rst_n,
    input logic             valid,
    input logic             ready,
    input logic [WIDTH-1:0] payload
);
`ifndef SYNTHESIS
  logic stalled;
  logic [WIDTH-1:0] offered;

  always @(posedge clk) begin
    if (rst_n && stalled) begin
      assert (valid)
      else $error("valid fell before ready");
      assert (payload === offered)
      else $error("the payload changed before ready");
    end
    stalled <= rst_n && valid && !ready;
    if (valid && !ready) offered <= payload;
  end
`endif
endmodule
