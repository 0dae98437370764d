// The output stage for LANES values a cycle: bias and rescale (four stages), zero point and clamp,
// table read, interpolation. Every beat carries its own settings; only the table is state.
module npusim_output #(
    parameter int LANES = 2
) (
    input logic clk,
    input logic rst_n,

    input  logic                in_valid,
    output logic                in_ready,
    input  logic [LANES*64-1:0] in_acc,
    input  logic [LANES*40-1:0] in_bias,
    input  logic [LANES*32-1:0] in_multiplier,
    input  logic [ LANES*6-1:0] in_shift,
    input  logic [         1:0] in_rounding,
    input  logic [        16:0] in_zero_point,
    input  logic [        31:0] in_min,
    input  logic [        31:0] in_max,
    input  logic [         1:0] in_lookup,
    input  logic                in_signed,
    input  logic [         1:0] in_size,

    input  logic        table_valid,
    output logic        table_ready,
    input  logic [ 8:0] table_address,
    input  logic [31:0] table_data,

    output logic                out_valid,
    input  logic                out_ready,
    output logic [LANES*32-1:0] out_value
);
  localparam logic [1:0] LookupDirect = 2'd1;
  localparam logic [1:0] LookupInterpolated = 2'd2;

  // The whole pipeline waits for a result that is not taken.
  logic advance;
  logic [6:1] occupied;
  assign advance = !out_valid || out_ready;
  assign in_ready = advance;
  // Beats on their way must still see the old table.
  assign table_ready = occupied == '0;

  always_ff @(posedge clk) begin
    if (!rst_n) begin
      occupied  <= '0;
      out_valid <= 1'b0;
    end else if (advance) begin
      occupied  <= {occupied[5:1], in_valid};
      out_valid <= occupied[6];
    end
  end

  logic [31:0] entries[512];
  always_ff @(posedge clk) begin
    if (table_valid && table_ready) entries[table_address] <= table_data;
  end

  // The settings travel beside the values.
  logic [63:0] s1_limits, s2_limits, s3_limits, s4_limits;
  logic [21:0] s1_mode, s2_mode, s3_mode, s4_mode;
  logic [1:0] s5_lookup, s6_lookup, s5_size, s6_size;
  logic s5_signed;
  always_ff @(posedge clk) begin
    if (advance) begin
      s1_limits <= {in_max, in_min};
      s2_limits <= s1_limits;
      s3_limits <= s2_limits;
      s4_limits <= s3_limits;
      s1_mode <= {in_lookup, in_signed, in_size, in_zero_point};
      s2_mode <= s1_mode;
      s3_mode <= s2_mode;
      s4_mode <= s3_mode;
      s5_lookup <= s4_mode[21:20];
      s5_signed <= s4_mode[19];
      s5_size <= s4_mode[18:17];
      s6_lookup <= s5_lookup;
      s6_size <= s5_size;
    end
  end
  wire signed [34:0] zero_point = {{18{s4_mode[16]}}, s4_mode[16:0]};
  wire signed [34:0] lowest = {{3{s4_limits[31]}}, s4_limits[31:0]};
  wire signed [34:0] highest = {{3{s4_limits[63]}}, s4_limits[63:32]};
  wire [31:0] stored_bits = {{16{s6_size == 2'd2}}, {8{s6_size != 2'd0}}, 8'hFF};

  for (genvar i = 0; i < LANES; i++) begin : g_lane
    logic [33:0] scaled;
    npusim_rescale rescale (
        .clk,
        .advance,
        .acc(in_acc[i*64+:64]),
        .bias(in_bias[i*40+:40]),
        .multiplier(in_multiplier[i*32+:32]),
        .shift(in_shift[i*6+:6]),
        .rounding(in_rounding),
        .result(scaled)
    );

    logic [31:0] s5_value, s6_value, s6_entry;
    wire signed [34:0] moved = $signed({scaled[33], scaled}) + zero_point;
    wire signed [34:0] raised = moved < lowest ? lowest : moved;

    // A table starts at its type's lowest value.
    wire [7:0] index = {s5_value[7] ^ s5_signed, s5_value[6:0]};
    wire [8:0] segment = {s5_value[15] ^ s5_signed, s5_value[14:7]};
    wire [9:0] entry_byte = {2'b0, index} << s5_size;
    wire [8:0] address = s5_lookup == LookupDirect ? {1'b0, entry_byte[9:2]} : segment;
    logic [1:0] s6_byte;

    wire signed [31:0] base = {{16{s6_entry[15]}}, s6_entry[15:0]};
    wire signed [31:0] slope = {{16{s6_entry[31]}}, s6_entry[31:16]};
    wire signed [31:0] fraction = {25'b0, s6_value[6:0]};
    wire [15:0] interpolated = 16'(base + ((slope * fraction + 32'sd64) >>> 7));
    logic [31:0] activated;
    always_comb begin
      case (s6_lookup)
        LookupDirect: activated = s6_entry >> {s6_byte, 3'b0};
        LookupInterpolated: activated = {{16{interpolated[15]}}, interpolated};
        default: activated = s6_value;
      endcase
    end

    always_ff @(posedge clk) begin
      if (advance) begin
        s5_value <= raised > highest ? highest[31:0] : raised[31:0];
        s6_value <= s5_value;
        s6_entry <= entries[address];
        s6_byte <= entry_byte[1:0];
        out_value[i*32+:32] <= activated & stored_bits;
      end
    end
  end

  npusim_handshake #(LANES * 142 + 88) in_check (
      .clk,
      .rst_n,
      .valid(in_valid),
      .ready(in_ready),
      .payload({
        in_rounding, in_lookup, in_signed, in_size, in_zero_point, in_shift, in_bias,
        in_max, in_min, in_multiplier, in_acc
      })
  );
  npusim_handshake #(41) table_check (
      .clk,
      .rst_n,
      .valid  (table_valid),
      .ready  (table_ready),
      .payload({table_address, table_data})
  );
  npusim_handshake #(LANES * 32) out_check (
      .clk,
      .rst_n,
      .valid  (out_valid),
      .ready  (out_ready),
      .payload(out_value)
  );
endmodule
