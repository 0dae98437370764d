// The start address of each row of one side of a transfer, in order.
module npusim_dma_walker #(
    parameter int BITS = 40  // fewer if only the alignment is wanted
) (
    input logic clk,
    input logic rst_n,

    input logic            start,
    input logic [BITS-1:0] base,
    input logic [BITS-1:0] bytes,
    input logic [    16:0] rows,
    input logic [    16:0] planes,
    input logic [     1:0] dimensions,
    input logic [BITS-1:0] row_skip,
    input logic [BITS-1:0] plane_skip,

    output logic            active,
    input  logic            next,
    output logic [BITS-1:0] address
);
  logic [BITS-1:0] row_bytes, row_gap, plane_gap;
  logic [16:0] rows_per_plane, rows_left, planes_left;
  logic has_planes;
  // A plane's skip counts from where its rows would end if they had no skips.
  logic [BITS-1:0] packed_address;
  wire [BITS-1:0] next_row = address + row_bytes + row_gap;
  wire [BITS-1:0] next_plane = has_planes ? packed_address + row_bytes + plane_gap : next_row;

  always_ff @(posedge clk) begin
    if (!rst_n) begin
      active <= 1'b0;
    end else if (start) begin
      active <= 1'b1;
      address <= base;
      packed_address <= base;
      row_bytes <= bytes;
      row_gap <= dimensions == 2'd1 ? '0 : row_skip;
      plane_gap <= plane_skip;
      has_planes <= dimensions == 2'd3;
      rows_per_plane <= rows;
      rows_left <= rows;
      planes_left <= planes;
    end else if (next && rows_left != 17'd1) begin
      address <= next_row;
      packed_address <= packed_address + row_bytes;
      rows_left <= rows_left - 17'd1;
    end else if (next) begin
      active <= planes_left != 17'd1;
      address <= next_plane;
      packed_address <= next_plane;
      rows_left <= rows_per_plane;
      planes_left <= planes_left - 17'd1;
    end
  end
endmodule
