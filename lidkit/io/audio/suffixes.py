"""What the end of a file's name says: whether to look for sound in it, and how headerless samples are coded."""

_LINEAR_RATES = {"": 8000, "44": 44100} | {str(khz): 1000 * khz for khz in (8, 12, 16, 24, 32, 48, 96, 192)}

# The coding and rate of one channel of telephone samples, named as Asterisk and SoX name them.
HEADERLESS = {
    **dict.fromkeys([".ulaw", ".ul", ".ulw", ".mulaw", ".mu", ".pcmu"], ("ULAW", 8000)),
    **dict.fromkeys([".alaw", ".al", ".alw", ".pcma"], ("ALAW", 8000)),
    **{f".{name}{khz}": ("PCM_16", rate) for name in ("sln", "slin") for khz, rate in _LINEAR_RATES.items()},
}

_SOUND = """
    3ga 722 8svx aa3 aac ac3 act adt adts adx aif aifc aiff alac amb amr amr-nb amr-wb ape aptx ast at3 au avr awb bwf
    caf dff dsf dss dts dtshd eac3 ec3 f4a flac g722 g723 g729 gsm htk ircam latm lbc loas m2a m4a m4b m4r mka mlp mmf
    mp1 mp2 mp3 mpa mpc mpga nis nist oga ogg oma opus paf pvf qcp qoa ra rf64 sbc sf shn snd sox sph spx tak thd tta
    voc vqf w64 wav wav16 wav49 wave weba wma wv wv1 wv2 wve xwma
"""
_VIDEO = """
    3g2 3gp 3gp2 3gpp amv asf avi divx dv dvr-ms f4v flv gxf ismv isma m2t m2ts m4v mk3d mkv mov mp4 mpe mpeg mpg mts
    mxf nsv nut ogm ogv ogx qt rm rmvb swf ts vob webm wmv wtv
"""
AUDIO_SUFFIXES = {f".{suffix}" for suffix in (_SOUND + _VIDEO).split()} | set(HEADERLESS)
