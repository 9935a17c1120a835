//! A sentence model of the BERT family, on the CPU.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use candle_core::{DType, Device, IndexOp, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, Config};
use tokenizers::{Tokenizer, TruncationParams};

use super::files::{CONFIG, POOLING, TOKENIZER, WEIGHTS};

/// The models are trained on about so many, and the cost grows with their square.
const TOKENS_MAX: usize = 256;
const BYTES_MAX: usize = 4_000;

pub struct Bert {
    model: BertModel,
    tokenizer: Tokenizer,
    takes_first_token: bool,
}

impl Bert {
    pub fn load(folder: &Path) -> Result<Bert> {
        let unusable = || format!("{} holds no BERT model that can be used", folder.display());
        Bert::read(folder).with_context(unusable)
    }

    fn read(folder: &Path) -> Result<Bert> {
        let config: Config =
            serde_json::from_slice(&fs::read(folder.join(CONFIG))?).context(CONFIG)?;
        let mut tokenizer =
            Tokenizer::from_file(folder.join(TOKENIZER)).map_err(|it| anyhow!(it))?;
        let max_length = TOKENS_MAX.min(config.max_position_embeddings);
        let truncation = TruncationParams { max_length, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(|it| anyhow!(it))?;
        let weights = fs::read(folder.join(WEIGHTS))?;
        let weights = VarBuilder::from_buffered_safetensors(weights, DType::F32, &Device::Cpu)?;
        let pooling = fs::read(folder.join(POOLING)).unwrap_or_default();
        let pooling: serde_json::Value = serde_json::from_slice(&pooling).unwrap_or_default();
        let takes_first_token = pooling["pooling_mode_cls_token"] == true;
        Ok(Bert { model: BertModel::load(weights, &config)?, tokenizer, takes_first_token })
    }

    pub fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let start = &text[..text.floor_char_boundary(BYTES_MAX)];
        let encoding = self.tokenizer.encode_fast(start, true).map_err(|it| anyhow!(it))?;
        let ids = Tensor::new(encoding.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
        let states = self.model.forward(&ids, &ids.zeros_like()?, None)?.i(0)?;
        let pooled = if self.takes_first_token { states.i(0)? } else { states.mean(0)? };
        Ok(pooled.broadcast_div(&pooled.sqr()?.sum_all()?.sqrt()?)?.to_vec1()?)
    }
}
