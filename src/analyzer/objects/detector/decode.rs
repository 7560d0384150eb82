//! Turns a model's outputs into boxes.

use super::Detection;
use super::network::Output;
use crate::analyzer::objects::bounds::{Bounds, both};
use crate::model::geometry::Size;
use crate::ops::crop::Encoding;

/// A weaker detection is of no use even for following a known track.
const LEAST_SCORE: f32 = 0.1;
const STRIDES: [u32; 3] = [8, 16, 32];
/// Before a YOLOX anchor's classes come its box and its objectness.
const ANCHOR_HEAD: usize = 5;

/// The style of a model's outputs, and which output is which.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Head {
    Yolox {
        anchors: usize,
    },
    /// With `softmax`, the last score of a query stands for no object.
    Detr {
        logits: usize,
        boxes: usize,
        softmax: bool,
    },
}

impl Head {
    /// From the shapes of the outputs for one picture. Also gives how many scores a box has.
    pub fn of(shapes: &[Vec<usize>], input: Size) -> Option<(Self, usize)> {
        let tables = || {
            shapes.iter().enumerate().filter_map(|(index, shape)| match shape[..] {
                [1, rows, columns] if columns > 0 => Some((index, rows, columns)),
                _ => None,
            })
        };
        let count = anchors(input).count();
        if let Some((anchors, _, columns)) = tables().find(|it| it.1 == count && it.2 > ANCHOR_HEAD)
        {
            return Some((Self::Yolox { anchors }, columns - ANCHOR_HEAD));
        }
        let (logits, queries, scores) = tables().next()?;
        let (boxes, ..) =
            tables().skip(1).find(|it| (it.1, it.2) == (queries, 4)).unwrap_or((logits, 0, 0));
        let (logits, scores) = match boxes == logits {
            // The boxes come first, if at all.
            true if scores == 4 => {
                tables().skip(1).find(|it| it.1 == queries).map(|it| (it.0, it.2))?
            }
            true => return None,
            false => (logits, scores),
        };
        Some((Self::Detr { logits, boxes, softmax: false }, scores))
    }

    /// `None` if so many classes cannot have so many scores.
    pub fn with_classes(self, classes: usize, scores: usize) -> Option<Self> {
        match self {
            _ if classes == scores => Some(self),
            Self::Detr { logits, boxes, .. } if classes > 0 && classes + 1 == scores => {
                Some(Self::Detr { logits, boxes, softmax: true })
            }
            _ => None,
        }
    }

    pub fn encoding(self, classes: usize) -> Encoding {
        match self {
            Self::Yolox { .. } => Encoding { plane: [2, 1, 0], padding: 114.0, ..Encoding::RGB },
            // RT-DETR and D-FINE.
            Self::Detr { softmax: false, .. } if classes != 91 => {
                Encoding { gain: [1.0 / 255.0; 3], ..Encoding::RGB }
            }
            Self::Detr { .. } => Encoding {
                mean: [0.485, 0.456, 0.406].map(|mean| mean * 255.0),
                gain: [0.229, 0.224, 0.225].map(|deviation: f32| (deviation * 255.0).recip()),
                ..Encoding::RGB
            },
        }
    }

    /// What was found in the batch's picture at `index`, in the pixels of the `input`. A box gets
    /// the best of `classes`. `None` if the outputs have other shapes than they had when tried.
    pub fn decode(
        self,
        outputs: &[Output],
        index: usize,
        input: Size,
        classes: &[usize],
    ) -> Option<Vec<Detection>> {
        let rows = |output: usize, least: usize| match outputs.get(output)? {
            Output { shape, values } if shape.len() == 3 && shape[2] >= least => {
                Some(values.chunks_exact((shape[1] * shape[2]).max(1)).nth(index)?.chunks(shape[2]))
            }
            _ => None,
        };
        let needed = classes.iter().max()? + 1;
        let best = |scores: &[f32]| {
            let scored = classes.iter().map(|&class| (class, scores[class]));
            scored.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
        };
        let mut found = Vec::new();
        let mut add = |class, score: f32, centre: [f32; 2], size: [f32; 2]| {
            if score >= LEAST_SCORE && centre.iter().chain(&size).all(|it| it.is_finite()) {
                found.push(Detection::new(Bounds::around(centre, size), class, score.min(1.0)));
            }
        };
        match self {
            Self::Yolox { anchors: output } => {
                let rows = rows(output, ANCHOR_HEAD + needed)?.zip(anchors(input));
                for (row, (cell, stride)) in rows.filter(|(row, _)| row[4] >= LEAST_SCORE) {
                    let (class, score) = best(&row[ANCHOR_HEAD..]);
                    let centre = both(|axis| (cell[axis] + row[axis]) * stride);
                    add(class, score * row[4], centre, both(|axis| row[2 + axis].exp() * stride));
                }
            }
            Self::Detr { logits, boxes, softmax } => {
                let sides = Bounds::whole(input).size();
                for (logits, place) in rows(logits, needed)?.zip(rows(boxes, 4)?) {
                    let (class, logit) = best(logits);
                    let odds = match softmax {
                        true => logits.iter().map(|other| (other - logit).exp()).sum(),
                        false => 1.0 + (-logit).exp(),
                    };
                    let [centre, size] =
                        [0, 2].map(|at| both(|axis| place[at + axis] * sides[axis]));
                    add(class, odds.recip(), centre, size);
                }
            }
        }
        Some(found)
    }
}

/// The column and row of each of YOLOX's anchors, and its stride.
fn anchors(input: Size) -> impl Iterator<Item = ([f32; 2], f32)> {
    STRIDES.into_iter().flat_map(move |stride| {
        let row =
            move |y| (0..input.width / stride).map(move |x| ([x as f32, y as f32], stride as f32));
        (0..input.height / stride).flat_map(row)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const INPUT: Size = Size::new(64, 32);

    #[test]
    fn outputs_are_told_apart_by_their_shapes() {
        let head = |shapes: &[&[usize]]| {
            Head::of(&Vec::from_iter(shapes.iter().map(|it| it.to_vec())), INPUT)
        };
        let detr =
            |logits, boxes, scores| Some((Head::Detr { logits, boxes, softmax: false }, scores));
        assert_eq!(head(&[&[1, 42, 85]]), Some((Head::Yolox { anchors: 0 }, 80)));
        assert_eq!(head(&[&[1, 100, 92], &[1, 100, 4], &[1, 100, 256]]), detr(0, 1, 92));
        assert_eq!(head(&[&[1, 300, 4], &[1, 300, 91]]), detr(1, 0, 91));
        for other in [&[1, 1000][..], &[1, 84, 8400], &[1, 100, 4], &[1, 42, 0]] {
            assert_eq!(head(&[other]), None);
        }
    }

    #[test]
    fn a_yolox_anchor_is_placed_by_its_cell_and_stride() {
        let mut values = vec![0.0; 2 * 42 * 7];
        // In the second picture, the second row's third cell at stride 16.
        values[(42 + 32 + 6) * 7..][..7].copy_from_slice(&[0.5, 0.25, 0.0, 0.0, 0.5, 0.9, 0.8]);
        values[..7].copy_from_slice(&[f32::NAN, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0]);
        let outputs = [Output { shape: vec![2, 42, 7], values: &values }];
        let decode = |index| Head::Yolox { anchors: 0 }.decode(&outputs, index, INPUT, &[1]);
        assert_eq!(decode(0), Some(Vec::new()));
        assert_eq!(
            decode(1).unwrap(),
            [Detection::new(Bounds::around([40.0, 20.0], [16.0; 2]), 1, 0.4)]
        );
        assert_eq!(decode(2), None);
    }

    #[test]
    fn a_detr_query_competes_with_no_object_only_under_softmax() {
        let (logits, boxes) = ([-30.0, 0.0, 0.0, -30.0, 0.0, 9.0], [0.5, 0.5, 0.25, 0.5].repeat(2));
        let outputs = [(3, &logits[..]), (4, &boxes)]
            .map(|(n, values)| Output { shape: vec![1, 2, n], values });
        let decode = |softmax| {
            Head::Detr { logits: 0, boxes: 1, softmax }.decode(&outputs, 0, INPUT, &[0, 1])
        };
        let expected = Detection::new(Bounds::around([32.0, 16.0], [16.0; 2]), 1, 0.5);
        assert_eq!(decode(true).unwrap(), [expected]);
        assert_eq!(decode(false).unwrap(), [expected; 2]);
    }
}
