"""The sources and poolings that `run.sh --front-ends SOURCE:POOLING` can join. Each is imported when it is used."""

# Each is called with the sample rate, and gives a Source.
SOURCES = {
    "mfcc": "lidkit.frontends.cepstra:plain",
}
# Each is called with a sample of Frames and a seed, and gives a Pooling.
POOLINGS = {
    "moments": "lidkit.frontends.moments:Moments.fit",
    "ivector": "lidkit.frontends.ivector.pooling:IVector.fit",
}
