// Copies planes x rows runs of bytes, at any alignment. Read bursts run ahead as far as memory
// takes them, and the data moves at one beat a cycle. No burst crosses a 64-byte boundary.
module npusim_dma #(
    parameter int BEAT_BYTES = 8  // 4 to 32
) (
    input logic clk,
    input logic rst_n,

    input  logic        cmd_valid,
    output logic        cmd_ready,
    input  logic [39:0] cmd_source,
    input  logic [39:0] cmd_destination,
    input  logic [39:0] cmd_bytes,
    input  logic [16:0] cmd_rows,
    input  logic [16:0] cmd_planes,
    input  logic [ 1:0] cmd_source_dimensions,
    input  logic [ 1:0] cmd_destination_dimensions,
    input  logic [39:0] cmd_row_skip,
    input  logic [39:0] cmd_plane_skip,

    output logic        ar_valid,
    input  logic        ar_ready,
    output logic [39:0] ar_address,
    output logic [ 7:0] ar_length,

    input  logic                    r_valid,
    output logic                    r_ready,
    input  logic [BEAT_BYTES*8-1:0] r_data,

    output logic                    w_valid,
    input  logic                    w_ready,
    output logic [            39:0] w_address,
    output logic [BEAT_BYTES*8-1:0] w_data,
    output logic [  BEAT_BYTES-1:0] w_strobe,
    output logic                    w_last
);
  localparam int Low = $clog2(BEAT_BYTES);  // address bits within a beat
  localparam logic [39:0] BeatBytes = 40'd1 << Low;
  localparam logic [39:0] InBeat = BeatBytes - 40'd1;
  localparam logic [39:0] BurstBeats = 40'd64 >> Low;

  wire start = cmd_valid && cmd_ready;
  logic [39:0] row_bytes;
  always_ff @(posedge clk) begin
    if (start) row_bytes <= cmd_bytes;
  end

  // Read requests.
  logic request_rows_left;
  logic [39:0] request_row, request_beats;
  wire next_request_row = request_rows_left && !ar_valid;
  wire [39:0] room = BurstBeats - ((ar_address & 40'd63) >> Low);
  wire [39:0] burst = request_beats < room ? request_beats : room;
  assign ar_length = burst[7:0] - 8'd1;

  npusim_dma_walker requests (
      .clk,
      .rst_n,
      .start,
      .base(cmd_source),
      .bytes(cmd_bytes),
      .rows(cmd_rows),
      .planes(cmd_planes),
      .dimensions(cmd_source_dimensions),
      .row_skip(cmd_row_skip),
      .plane_skip(cmd_plane_skip),
      .active(request_rows_left),
      .next(next_request_row),
      .address(request_row)
  );

  always_ff @(posedge clk) begin
    if (!rst_n) begin
      ar_valid <= 1'b0;
    end else if (next_request_row) begin
      ar_valid <= 1'b1;
      ar_address <= request_row & ~InBeat;
      request_beats <= ((request_row & InBeat) + row_bytes + InBeat) >> Low;
    end else if (ar_valid && ar_ready) begin
      ar_valid <= request_beats != burst;
      ar_address <= ar_address + (burst << Low);
      request_beats <= request_beats - burst;
    end
  end

  // The data path walks the source again, for each row's alignment, so it needs no queue from the
  // requests.
  logic source_rows_left, destination_rows_left, in_row;
  logic [Low-1:0] source_offset;
  logic [39:0] destination_row;
  wire next_row = source_rows_left && !in_row;
  assign cmd_ready = !destination_rows_left && !in_row;

  npusim_dma_walker #(Low) source (
      .clk,
      .rst_n,
      .start,
      .base(cmd_source[Low-1:0]),
      .bytes(cmd_bytes[Low-1:0]),
      .rows(cmd_rows),
      .planes(cmd_planes),
      .dimensions(cmd_source_dimensions),
      .row_skip(cmd_row_skip[Low-1:0]),
      .plane_skip(cmd_plane_skip[Low-1:0]),
      .active(source_rows_left),
      .next(next_row),
      .address(source_offset)
  );
  npusim_dma_walker destination (
      .clk,
      .rst_n,
      .start,
      .base(cmd_destination),
      .bytes(cmd_bytes),
      .rows(cmd_rows),
      .planes(cmd_planes),
      .dimensions(cmd_destination_dimensions),
      .row_skip(cmd_row_skip),
      .plane_skip(cmd_plane_skip),
      .active(destination_rows_left),
      .next(next_row),
      .address(destination_row)
  );

  // A written beat is cut from two neighbouring read beats. If the source lies further into its
  // beat than the destination, the first read beat only primes the pair.
  logic [39:0] reads_left, write_address, write_bytes_left;
  logic [BEAT_BYTES*8-1:0] previous;
  logic [BEAT_BYTES-1:0] head_strobe;
  logic [Low-1:0] rotation;
  logic priming;
  wire [Low-1:0] destination_offset = destination_row[Low-1:0];
  wire may_step = in_row && (!w_valid || w_ready);
  wire step = may_step && (r_valid || reads_left == '0);
  wire row_ends = write_bytes_left <= BeatBytes;
  wire [BEAT_BYTES-1:0] tail_strobe = row_ends ? ~({BEAT_BYTES{1'b1}} << write_bytes_left) : '1;
  wire [BEAT_BYTES*8-1:0] joined = (r_data << {-rotation, 3'b0}) | (previous >> {rotation, 3'b0});
  assign r_ready = may_step && reads_left != '0;

  always_ff @(posedge clk) begin
    if (w_ready) w_valid <= 1'b0;
    if (!rst_n) begin
      in_row  <= 1'b0;
      w_valid <= 1'b0;
    end else if (next_row) begin
      in_row <= 1'b1;
      reads_left <= ({{40 - Low{1'b0}}, source_offset} + row_bytes + InBeat) >> Low;
      write_address <= destination_row & ~InBeat;
      write_bytes_left <= (destination_row & InBeat) + row_bytes;
      head_strobe <= {BEAT_BYTES{1'b1}} << destination_offset;
      rotation <= source_offset - destination_offset;
      priming <= source_offset > destination_offset;
    end else if (step) begin
      previous <= r_data;
      priming  <= 1'b0;
      if (r_ready) reads_left <= reads_left - 40'd1;
      if (!priming) begin
        w_valid <= 1'b1;
        w_address <= write_address;
        w_data <= rotation == '0 ? r_data : joined;
        w_strobe <= head_strobe & tail_strobe;
        w_last <= row_ends || &write_address[5:Low];
        in_row <= !row_ends;
        write_address <= write_address + BeatBytes;
        write_bytes_left <= write_bytes_left - BeatBytes;
        head_strobe <= '1;
      end
    end
  end

  npusim_handshake #(238) cmd_check (
      .clk,
      .rst_n,
      .valid(cmd_valid),
      .ready(cmd_ready),
      .payload({
        cmd_source, cmd_destination, cmd_bytes, cmd_rows, cmd_planes, cmd_source_dimensions,
        cmd_destination_dimensions, cmd_row_skip, cmd_plane_skip
      })
  );
  npusim_handshake #(48) ar_check (
      .clk,
      .rst_n,
      .valid  (ar_valid),
      .ready  (ar_ready),
      .payload({ar_address, ar_length})
  );
  npusim_handshake #(BEAT_BYTES * 8) r_check (
      .clk,
      .rst_n,
      .valid  (r_valid),
      .ready  (r_ready),
      .payload(r_data)
  );
  npusim_handshake #(BEAT_BYTES * 9 + 41) w_check (
      .clk,
      .rst_n,
      .valid  (w_valid),
      .ready  (w_ready),
      .payload({w_last, w_strobe, w_address, w_data})
  );
endmodule
