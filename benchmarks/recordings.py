"""Test recordings made from a few clips: spliced without decoding, or encoded anew."""

import av


def splice(clips, target):
    """Put MP4 clips of one codec and size end to end. Returns how many frames each has."""
    counts, offset = [], 0
    with av.open(str(target), "w") as output:
        for clip in clips:
            with av.open(str(clip)) as file:
                stream = file.streams.video[0]
                copy = output.streams[0] if counts else output.add_stream_from_template(stream)
                # Each key frame is given its own clip's parameters, as in a camera's stream.
                own = av.BitStreamFilterContext(
                    f"{stream.codec_context.name}_mp4toannexb", stream, copy
                )
                packets = [each for p in file.demux(stream) if p.size for each in own.filter(p)]
                for packet in packets:
                    packet.pts += offset
                    packet.dts += offset
                    packet.stream = copy
                    output.mux(packet)
                counts.append(len(packets))
                offset += stream.duration
    return counts


def encode(clip, target, codec, height, options):
    """A clip in another codec and size, with a key frame every two seconds."""
    with av.open(str(clip)) as file, av.open(str(target), "w") as output:
        source = file.streams.video[0]
        settings = {"preset": "veryfast", "g": str(round(2 * source.average_rate)), **options}
        stream = output.add_stream(codec, source.average_rate, settings)
        stream.width, stream.height = source.width * height // source.height, height
        for frame in file.decode(source):
            resized = frame.reformat(stream.width, stream.height)
            resized.pict_type = av.video.frame.PictureType.NONE
            output.mux(stream.encode(resized))
        output.mux(stream.encode())
    return target
