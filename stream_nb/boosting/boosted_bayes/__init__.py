from stream_nb.boosting.boosted_bayes.model import BoostedBayes as BoostedBayes
