// Plays the files of `npusim --rtl-export` into a unit, under random back-pressure, and compares
// its responses. Run it with +vectors=FOLDER/mac_2x8. Define NPUSIM_UNIT as the name of your module
// to test that instead of npusim's own.
`ifdef NPUSIM_UNIT
`define NPUSIM_MAC `NPUSIM_UNIT
`define NPUSIM_OUTPUT `NPUSIM_UNIT
`define NPUSIM_DMA `NPUSIM_UNIT
`else
`define NPUSIM_MAC npusim_mac #(.PIXELS(PIXELS), .CHANNELS(CHANNELS))
`define NPUSIM_OUTPUT npusim_output #(.LANES(LANES))
`define NPUSIM_DMA npusim_dma #(.BEAT_BYTES(BEAT_BYTES))
`endif

// Each unit uses only some of the parameters and of the payload's bits, and the reader of the files
// is a program, not a register.
/* verilator lint_off UNUSED */
/* verilator lint_off BLKSEQ */
module npusim_vectors_tb #(
    parameter int UNIT = 0,  // 0 mac, 1 output, 2 dma
    parameter int PIXELS = 2,
    parameter int CHANNELS = 8,
    parameter int LANES = 2,
    parameter int BEAT_BYTES = 8
);
  localparam int Width = 2048;
  localparam int Patience = 10000;

  logic clk = 1'b0;
  logic rst_n = 1'b0;
  always #5 clk = !clk;

  logic [1:0] offer = '0;
  logic [1:0] take = '0;
  logic [Width-1:0] stimulus = '0;
  wire [1:0] taken, answer;
  wire [Width-1:0] response0, response1;

  if (UNIT == 0) begin : g_mac
    localparam int Weights = CHANNELS * 72;
    wire [PIXELS*CHANNELS*40-1:0] out_acc;
    `NPUSIM_MAC unit (
        .clk, .rst_n, .in_valid(offer[0]), .in_ready(taken[0]),
        .in_ifm(stimulus[3+Weights+:PIXELS*136]), .in_weights(stimulus[3+:Weights]),
        .in_ifm16(stimulus[2]), .in_acc40(stimulus[1]), .in_last(stimulus[0]),
        .out_valid(answer[0]), .out_ready(take[0]), .out_acc
    );
    assign response0 = Width'(out_acc);
    assign {taken[1], answer[1], response1} = '0;
  end else if (UNIT == 1) begin : g_output
    wire [LANES*32-1:0] out_value;
    `NPUSIM_OUTPUT unit (
        .clk, .rst_n, .in_valid(offer[0]), .in_ready(taken[0]),
        .in_acc(stimulus[88+LANES*78+:LANES*64]), .in_bias(stimulus[88+LANES*38+:LANES*40]),
        .in_multiplier(stimulus[88+LANES*6+:LANES*32]), .in_shift(stimulus[88+:LANES*6]),
        .in_rounding(stimulus[87:86]), .in_zero_point(stimulus[85:69]),
        .in_min(stimulus[68:37]), .in_max(stimulus[36:5]), .in_lookup(stimulus[4:3]),
        .in_signed(stimulus[2]), .in_size(stimulus[1:0]),
        .table_valid(offer[1]), .table_ready(taken[1]),
        .table_address(stimulus[40:32]), .table_data(stimulus[31:0]),
        .out_valid(answer[0]), .out_ready(take[0]), .out_value
    );
    assign response0 = Width'(out_value);
    assign {answer[1], response1} = '0;
  end else begin : g_dma
    wire [39:0] ar_address, w_address;
    wire [7:0] ar_length;
    wire [BEAT_BYTES*8-1:0] w_data, strobed;
    wire [BEAT_BYTES-1:0] w_strobe;
    wire w_last;
    `NPUSIM_DMA unit (
        .clk, .rst_n, .cmd_valid(offer[0]), .cmd_ready(taken[0]),
        .cmd_source(stimulus[237:198]), .cmd_destination(stimulus[197:158]),
        .cmd_bytes(stimulus[157:118]), .cmd_rows(stimulus[117:101]), .cmd_planes(stimulus[100:84]),
        .cmd_source_dimensions(stimulus[83:82]), .cmd_destination_dimensions(stimulus[81:80]),
        .cmd_row_skip(stimulus[79:40]), .cmd_plane_skip(stimulus[39:0]),
        .r_valid(offer[1]), .r_ready(taken[1]), .r_data(stimulus[BEAT_BYTES*8-1:0]),
        .ar_valid(answer[0]), .ar_ready(take[0]), .ar_address, .ar_length,
        .w_valid(answer[1]), .w_ready(take[1]), .w_address, .w_data, .w_strobe, .w_last
    );
    for (genvar i = 0; i < BEAT_BYTES; i++) begin : g_byte
      assign strobed[i*8+:8] = w_strobe[i] ? w_data[i*8+:8] : 8'b0;
    end
    assign response0 = Width'({ar_address, ar_length});
    assign response1 = Width'({w_address, strobed, w_strobe, w_last});
  end

  // Opens a file behind its leading comments.
  function automatic int open_vectors(input string name);
    string stem;
    int file, letter;
    if (!$value$plusargs("vectors=%s", stem)) $fatal(1, "give +vectors=FOLDER/UNIT_SIZE");
    stem = {stem, ".", name, ".hex"};
    file = $fopen(stem, "r");
    if (file == 0) $fatal(1, "cannot open %s", stem);
    letter = $fgetc(file);
    while (letter == "/") begin
      while (letter != "\n" && letter != -1) letter = $fgetc(file);
      letter = $fgetc(file);
    end
    letter = $ungetc(letter, file);
    return file;
  endfunction

  int stimulus_file, file0, file1, channel, after;
  int count0 = 0, count1 = 0, quiet = 0;
  logic [Width-1:0] payload, expected0, expected1;
  logic has_stimulus, has0, has1;

  initial begin
    stimulus_file = open_vectors("stimulus");
    if (UNIT == 2) file0 = open_vectors("ar");
    else file0 = open_vectors("out");
    has_stimulus = $fscanf(stimulus_file, "%h %h %h", channel, after, payload) == 3;
    has0 = $fscanf(file0, "%h", expected0) == 1;
    has1 = 1'b0;
    if (UNIT == 2) begin
      file1 = open_vectors("w");
      has1  = $fscanf(file1, "%h", expected1) == 1;
    end
    #42 rst_n = 1'b1;
  end

  always @(posedge clk) begin
    if (rst_n) begin
      quiet = (answer & take) != '0 || (offer & taken) != '0 ? 0 : quiet + 1;
      if (quiet > Patience) $fatal(1, "FAIL: the unit hangs");
      if (answer[0] && take[0]) begin
        if (!has0 || response0 !== expected0)
          $fatal(1, "FAIL: response %0d is %0h, not %0h", count0, response0, expected0);
        count0++;
        has0 = $fscanf(file0, "%h", expected0) == 1;
      end
      if (answer[1] && take[1]) begin
        if (!has1 || response1 !== expected1)
          $fatal(1, "FAIL: write %0d is %0h, not %0h", count1, response1, expected1);
        count1++;
        has1 = $fscanf(file1, "%h", expected1) == 1;
      end
      take <= {$urandom % 8 != 0, $urandom % 8 != 0};

      if (offer == '0 || (offer & taken) != '0) begin
        offer <= '0;
        if (has_stimulus && count0 >= after && $urandom % 8 != 0) begin
          offer <= 2'b01 << channel;
          stimulus <= payload;
          has_stimulus = $fscanf(stimulus_file, "%h %h %h", channel, after, payload) == 3;
        end
      end
      if (!has_stimulus && !has0 && !has1) begin
        $display("PASS: %0d responses", count0 + count1);
        $finish;
      end
    end
  end
endmodule
