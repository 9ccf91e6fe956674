// Written by tools/coefficients/generate.py. Polynomials start at the constant term.
#pragma once

#include <cstdint>

namespace oblea::scalar::coefficients {

/// exp(r) = 1 + r P(r), with weighted error 6.4e-08.
inline constexpr double expSingle[] = {0.999999463558197, 0.49999144673347473, 0.16668173670768738,
                                       0.041898537427186966, 0.008262639865279198};
/// expm1(r) = r + r^2 P(r), with weighted error 1.4e-08.
inline constexpr double expm1Single[] = {0.4999999701976776, 0.1666654646396637,
                                         0.04166743531823158, 0.00836625974625349,
                                         0.0013870660914108157};
/// expm1(r) = r + r^2 P(r), with weighted error 2.4e-10.
inline constexpr double expm1ForPow[] = {0.500000004423019,     0.16666666369869362,
                                         0.04166636060090902,   0.008333389472134942,
                                         0.0013940654266570013, 0.0001984585351430632};
/// expm1(r) = r + r^2 P(r), with weighted error 2.8e-19.
inline constexpr double expm1Double[] = {0.5,
                                         0.16666666666666677,
                                         0.041666666666666685,
                                         0.00833333333332175,
                                         0.0013888888888890299,
                                         0.00019841269885450006,
                                         2.4801587288847855e-05,
                                         2.7557245072570895e-06,
                                         2.7557320025850216e-07,
                                         2.510870454947796e-08,
                                         2.0896950652820568e-09};
/// log(1 + f) = f + f^2 P(f), with weighted error 3.0e-08.
inline constexpr double logSingle[] = {
    -0.49999991059303284, 0.33333948254585266, -0.25001785159111023, 0.19962158799171448,
    -0.16570086777210236, 0.14916880428791046, -0.1430920660495758,  0.0873894989490509};
/// 2 atanh(s) = 2 s + s^3 P(s^2), with weighted error 4.8e-12.
inline constexpr double atanhForPow[] = {0.666666656450926, 0.400003352822843, 0.28537302228908973,
                                         0.235822797021924};
/// 2 atanh(s) = 2 s + s^3 P(s^2), with weighted error 1.2e-18.
inline constexpr double atanhDouble[] = {
    0.6666666666666734,  0.3999999999941654,  0.2857142874206533, 0.22222198600051035,
    0.18183563163584912, 0.15314075663775203, 0.1479573608055265};
/// 2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2), with weighted error 1.1e-20.
inline constexpr double atanhPrecise[] = {
    0.40000000000002256, 0.2857142857009958,  0.22222222519924448, 0.1818178436691587,
    0.15386757341814927, 0.13256817498766493, 0.1319633093682413};
/// sin(r) = r + r^3 P(r^2), with weighted error 4.2e-09.
inline constexpr double sinSingle[] = {-0.16666653752326965, 0.008332104422152042,
                                       -0.00019507459364831448};
/// cos(r) = 1 + r^2 P(r^2), with weighted error 1.1e-10.
inline constexpr double cosSingle[] = {-0.5, 0.04166664555668831, -0.0013887298991903663,
                                       2.443021185172256e-05};
/// sin(r) = r + r^3 P(r^2), with weighted error 3.7e-18.
inline constexpr double sinDouble[] = {-0.1666666666666663,     0.00833333333332184,
                                       -0.00019841269829358503, 2.755731353849779e-06,
                                       -2.5050734385666232e-08, 1.5895433034075326e-10};
/// cos(r) = 1 + r^2 P(r^2), with weighted error 4.8e-20.
inline constexpr double cosDouble[] = {-0.5,
                                       0.0416666666666666,
                                       -0.0013888888888874448,
                                       2.4801587289643503e-05,
                                       -2.755731439027728e-07,
                                       2.0875727523778817e-09,
                                       -1.135983024481728e-11};
/// erf(x) = x + x P(x^2), with weighted error 4.1e-08.
inline constexpr double erfCentreSingle[] = {0.12837912142276764, -0.37612318992614746,
                                             0.11280113458633423, -0.026709217578172684,
                                             0.00491491612046957, -0.0005619973526336253};
/// erf(x) = x + x P(x^2), with weighted error 1.4e-17.
inline constexpr double erfCentreDouble[] = {
    0.12837916709551256,  -0.37612638903183343,    0.11283791670936949,    -0.02686617064195855,
    0.005223977596726496, -0.0008548325484237606,  0.00012055280461363648, -1.4924464663980283e-05,
    1.64441341715416e-06, -1.6183828033316993e-07, 1.3615817689367345e-08, -7.605821067571514e-10};
/// erf(x) = 1 - exp(P(x)), with weighted error 2.1e-09.
inline constexpr double erfTailSingle[] = {
    -0.000568414805456996, -1.1261404752731323,  -0.639768660068512,    -0.10165189206600189,
    0.021119097247719765,  -0.00276200077496469, 0.00016682221030350775};
/// erf(1 + t) = 1 - exp(P(t)), with weighted error 3.3e-17.
inline constexpr double erfTailDouble[] = {
    -1.8496055099332485,     -2.6389675142347184,     -0.843107256362541,
    -0.04156109795955454,    0.01003382447738894,     -0.0019778967809893264,
    0.00023729843779951131,  2.6345817816193085e-05,  -2.7294519364661216e-05,
    9.803864663118526e-06,   -2.2656379275663415e-06, 3.034672022949215e-07,
    4.986786612906337e-09,   -1.2925874403336689e-08, 3.0091100441547635e-09,
    -3.3930887310953107e-10, 1.612791882408712e-11};

/// Sums to log(2). The first part times any exponent is exact.
inline constexpr double ln2Single[] = {0.693145751953125, 1.428606765330187e-06};
/// Sums to log(2). The first part times any exponent is exact.
inline constexpr double ln2Double[] = {0.6931471805598903, 5.497923018708371e-14};
/// Sums to 2 / 3.
inline constexpr double twoThirds[] = {0.6666666666666666, 3.700743415417188e-17};
/// Sums to pi / 2.
inline constexpr double halfPiSingle[] = {1.5707963705062866, -4.371138828673793e-08,
                                          -1.7151245100058819e-15};
/// Sums to pi / 2.
inline constexpr double halfPiDouble[] = {1.5707963267948966, 6.123233995736766e-17,
                                          -1.4973849048591698e-33};
/// Sums to pi / 2. Each part but the last times a 20-bit integer is exact.
inline constexpr double halfPiSingleWithoutFma[] = {1.5707963267341256, 6.077100506506192e-11};
/// Sums to pi / 2. Each part but the last times a 20-bit integer is exact.
inline constexpr double halfPiDoubleWithoutFma[] = {1.5707963267341256, 6.077100506303966e-11,
                                                    2.0222662487111665e-21, 8.4784276603689e-32};
/// The integer part of 2^230 * 2 / pi, lowest word first.
inline constexpr uint64_t twoOverPiSingle[] = {0x10e4107f9458eaf7, 0x4d377036d8a5664f,
                                               0x91054a7f09d5f47d, 0x00000028be60db93};
/// The integer part of 2^1162 * 2 / pi, lowest word first.
inline constexpr uint64_t twoOverPiDouble[] = {
    0xed7ec47e35742158, 0x1ce7de294a4ba9af, 0x9eeb1faf97c5ecf4, 0x18fd9a797fa8b5d4,
    0xd9fb3c9f2c26dd3d, 0xbc462d6829b47db4, 0xe25fff7816603fbc, 0x117e2ef7e4a0ec7f,
    0x4758e60d4ce7d272, 0x71c09ad17df904e6, 0x08d7d4baed1213a6, 0x77ac72c4a69cfba2,
    0x24bba827464873f8, 0x91b8e909374b8019, 0x458eaf7aef1586dc, 0x8a5664f10e4107f9,
    0x9d5f47d4d377036d, 0xe60db9391054a7f0, 0x000000000000028b};

} // namespace oblea::scalar::coefficients
